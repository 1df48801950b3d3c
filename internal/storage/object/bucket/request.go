package bucket

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	// attemptTimeout is how long an attempt may take, beyond the time for its bytes at slowestRate.
	attemptTimeout = 5 * time.Second
	slowestRate    = 512 << 10 // bytes a second
	// retryFor is how long after its first failure a request is still retried.
	retryFor    = 2 * time.Second
	pingTimeout = 2 * time.Second
)

var errTimeout = errors.New("it did not answer in time")

// withRetries is an option for one request. It bounds the retries by time, where the SDK would count them.
func (b *Bucket) withRetries(o *s3.Options) {
	var deadline time.Time
	o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = math.MaxInt32, ratelimit.None
		o.Retryables = slices.Insert(o.Retryables, 0, retry.IsErrorRetryable(retry.IsErrorRetryableFunc(b.retryable)))
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			delay := 25 * time.Millisecond << attempt
			if deadline.IsZero() {
				deadline = time.Now().Add(retryFor)
			} else if time.Until(deadline) < delay {
				return 0, err
			}
			return delay/2 + rand.N(delay/2), nil
		})
	})
}

// retryable adds to the errors that the SDK retries.
func (b *Bucket) retryable(err error) aws.Ternary {
	r := responseOf(err)
	if r.code == "ExpiredToken" {
		b.credentials.Invalidate() // Otherwise, after one failed refresh, the SDK would use the expired credentials for a minute.
	}
	if r.status < 300 || r.status >= 500 && r.status != http.StatusNotImplemented ||
		r.status == http.StatusConflict || r.status == http.StatusTooManyRequests {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

// A timedClient gives each attempt a time limit that grows with its size. It reads
// the whole response, so that one that stalls or breaks off is retried too.
type timedClient struct{ *http.Client }

func newTimedClient() timedClient {
	return timedClient{&http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: attemptTimeout}).DialContext,
			TLSHandshakeTimeout: attemptTimeout, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute, DisableCompression: true,
		},
	}}
}

func (c timedClient) Do(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	defer cancel(nil)
	timer := time.AfterFunc(timeFor(req.ContentLength), func() { cancel(errTimeout) })
	defer timer.Stop()
	resp, err := c.Client.Do(req.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	timer.Reset(timeFor(resp.ContentLength))
	body := bytes.NewBuffer(make([]byte, 0, min(max(0, resp.ContentLength), 32<<20)+bytes.MinRead))
	if _, err := io.Copy(body, resp.Body); err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(body)
	return resp, nil
}

func timeFor(size int64) time.Duration {
	return attemptTimeout + time.Duration(size/slowestRate)*time.Second
}

// plainRequests removes what the SDK adds to a request and S3 does not need. Google Cloud Storage, and
// some proxies, change Accept-Encoding, which breaks the signature: https://github.com/aws/aws-sdk-go-v2/issues/1816.
func plainRequests(stack *middleware.Stack) error {
	strip := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		req := in.Request.(*smithyhttp.Request)
		for _, name := range []string{"Accept-Encoding", "Amz-Sdk-Invocation-Id", "Amz-Sdk-Request"} {
			req.Header.Del(name)
		}
		query := req.URL.Query()
		query.Del("x-id")
		req.URL.RawQuery = query.Encode()
		return next.HandleFinalize(ctx, in)
	}
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("plainRequests", strip), "Signing", middleware.Before)
}
