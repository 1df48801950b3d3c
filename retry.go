package berth

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"
)

// resumeWindow is how long a broken stream or a refused request is tried again. It covers a restart.
var resumeWindow = 30 * time.Second

// maxRetryAfter bounds the wait that one reply can ask for.
const maxRetryAfter = 5 * time.Minute

// parseRetryAfter reads a number of seconds or a date. Anything else is zero.
func parseRetryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// isTransient reports whether trying again could help.
func isTransient(err error) bool {
	problem, refused := errors.AsType[*Error](err)
	return !refused || isBusy(err) || problem.Status == http.StatusRequestTimeout || problem.Status >= http.StatusInternalServerError
}

// isBusy reports whether the server is there, and has told the client to come back later.
func isBusy(err error) bool {
	problem, refused := errors.AsType[*Error](err)
	return refused && (problem.Status == http.StatusTooManyRequests || problem.Status == http.StatusServiceUnavailable && problem.RetryAfter > 0)
}

// A backoff is the last pause between two attempts.
type backoff time.Duration

// wait pauses after an attempt that ended in err: longer each time, and at least as long as the server asked.
func (b *backoff) wait(ctx context.Context, err error) error {
	delay := min(2*time.Duration(*b)+50*time.Millisecond, 2*time.Second)
	*b = backoff(delay)
	if problem, ok := errors.AsType[*Error](err); ok {
		delay = max(delay, min(problem.RetryAfter, maxRetryAfter))
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// retryBusy repeats a request for as long as the server is busy, within resumeWindow.
func retryBusy(ctx context.Context, attempt func() error) error {
	var pause backoff
	for began := time.Now(); ; {
		err := attempt()
		if !isBusy(err) || time.Since(began) > resumeWindow {
			return err
		}
		if err := pause.wait(ctx, err); err != nil {
			return err
		}
	}
}
