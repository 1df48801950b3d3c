package bucket

import (
	"encoding/xml"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/berth/berth/internal/fault"
)

// ErrNotFound is the error for an object that the bucket says it does not have.
var ErrNotFound = errors.New("the bucket has no such object")

// ErrUnavailable is the error of work for which the bucket cannot be used. It is wrapped with the cause.
var ErrUnavailable = fault.Unavailable.New("bucket_unavailable", "The server cannot reach its bucket. Try again shortly.")

// note logs the start and the end of an outage, and returns the error for a request's outcome.
func (b *Bucket) note(cause error) error {
	wasAway := b.away.Swap(cause != nil)
	if cause == nil {
		if wasAway {
			slog.Info("the bucket is back")
		}
		return nil
	}
	if !wasAway {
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

// A refusal is an error that the service has sent. Its message is left out, since that can quote a token.
type refusal struct {
	XMLName xml.Name `xml:"Error"`
	Code    string
	status  int
	region  string // the bucket's, if the service says
}

// refusalIn returns the error that a reply stands for, or nil. S3 may send one with the status 200, in all but an object.
func refusalIn(resp *http.Response, body []byte, isObject bool) *refusal {
	r := &refusal{status: resp.StatusCode, region: resp.Header.Get("X-Amz-Bucket-Region")}
	failed := resp.StatusCode/100 != 2
	if failed || !isObject {
		_ = xml.Unmarshal(body, r) // A success has no code, nor has a proxy's refusal.
	}
	if failed || r.Code != "" {
		return r
	}
	return nil
}

// expired reports whether the keys have run out, which may be before their time by this machine's clock.
func (r *refusal) expired() bool { return r.Code == "ExpiredToken" }

// passing reports whether the same request may succeed in a moment.
func (r *refusal) passing() bool {
	return r.status >= 500 && r.status != http.StatusNotImplemented || r.status/100 == 2 || r.expired() ||
		r.status == http.StatusTooManyRequests || r.status == http.StatusConflict || r.Code == "RequestTimeout"
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("it answered %d %.40s", r.status, r.Code)
	switch misdirected := r.status/100 == 3 || r.Code == "AuthorizationHeaderMalformed" || r.Code == "IllegalLocationConstraintException"; {
	case r.Code == "NoSuchBucket":
		return text + ": create the bucket first"
	case r.Code == "RequestTimeTooSkewed":
		return text + ": check this machine's clock"
	case r.expired():
		return text + ": the keys have expired"
	case r.status == http.StatusForbidden:
		return text + ": check the keys, and their right to list, get, put and delete"
	case misdirected && r.region != "":
		return fmt.Sprintf("%s: the bucket is in the region %.40s", text, r.region)
	case misdirected:
		return text + ": check the region"
	}
	return text
}
