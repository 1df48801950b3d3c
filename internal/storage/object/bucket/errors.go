package bucket

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/berth/berth/internal/base/awskeys"
	"github.com/berth/berth/internal/base/fault"
)

// ErrNotFound is the error for an object that the bucket says it does not have.
var ErrNotFound = errors.New("the bucket has no such object")

// ErrUnavailable is the error when the bucket cannot be used. It is wrapped with the cause.
var ErrUnavailable = fault.Unavailable.New("bucket_unavailable", "The server cannot reach its bucket. Try again shortly.")

// outcome turns the SDK's error, which may be nil, into this package's.
func (b *Bucket) outcome(ctx context.Context, err error) error {
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case responseOf(err).code == "NoSuchKey":
		return ErrNotFound
	}
	return b.trackOutage(err)
}

// trackOutage logs the start and the end of an outage. It returns nil for nil, and otherwise an [outage].
func (b *Bucket) trackOutage(err error) error {
	wasDown := b.down.Swap(err != nil)
	if err == nil {
		if wasDown {
			slog.Info("the bucket is back")
		}
		return nil
	}
	cause := explain(err)
	if !wasDown {
		slog.Warn("cannot use the bucket", "error", cause)
	}
	return outage{b, cause}
}

// An outage is [ErrUnavailable] to a client, and its cause to the operator.
type outage struct {
	bucket *Bucket
	cause  error
}

func (o outage) Error() string   { return fmt.Sprintf("cannot use %s: %v", o.bucket, o.cause) }
func (o outage) Unwrap() []error { return []error{ErrUnavailable, o.cause} }

// A response is the bucket's response behind an error. Its status is 0 if there was none.
type response struct {
	status       int
	code, region string
}

func responseOf(err error) (r response) {
	var withStatus interface{ HTTPStatusCode() int }
	if errors.As(err, &withStatus) {
		r.status = withStatus.HTTPStatusCode()
	}
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		r.code = e.ErrorCode()
	}
	if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		r.region = e.Response.Header.Get("X-Amz-Bucket-Region")
	}
	return r
}

// explain words an error for the operator. It leaves out a service's own message, which can quote a token.
func explain(err error) error {
	if noKeys, ok := errors.AsType[*awskeys.Error](err); ok {
		return noKeys
	}
	r := responseOf(err)
	var advice string
	switch wrongRegion := r.status/100 == 3 || r.code == "AuthorizationHeaderMalformed" || r.code == "IllegalLocationConstraintException"; {
	case r.status == 0:
		if e, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
			return e.Err // without the empty status and ids
		}
		return err
	case r.code == "NoSuchBucket":
		advice = ": create the bucket first"
	case r.code == "RequestTimeTooSkewed":
		advice = ": check this machine's clock"
	case r.code == "ExpiredToken":
		advice = ": the keys have expired"
	case r.status == http.StatusForbidden:
		advice = ": check the keys, and their right to list, get, put and delete"
	case wrongRegion && r.region != "":
		advice = fmt.Sprintf(": the bucket is in the region %.40s", r.region)
	case wrongRegion:
		advice = ": check the region"
	}
	return fmt.Errorf("it answered %d %.40s%s", r.status, r.code, advice)
}
