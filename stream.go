package berth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/berth/berth/event"
)

// ErrUnfinished means that a turn's stream broke, and could not be resumed. The
// turn may still be running.
var ErrUnfinished = errors.New("the stream ended before the turn did")

// resume passes events to handle until it returns false, and opens the stream
// again whenever it breaks. A failure to open it the first time is final.
func resume(ctx context.Context, after int64, open func(after int64) (*http.Response, error), handle func(event.Event) bool) error {
	reopen := func() (*http.Response, error) { return open(after) }
	return followLines(ctx, reopen, func(e event.Event) bool {
		after = e.Seq
		return handle(e)
	}, ErrUnfinished)
}

// followLines is [resume] for any stream of NDJSON. When it gives up, its error wraps broken.
func followLines[T any](ctx context.Context, open func() (*http.Response, error), handle func(T) bool, broken error) error {
	var healthy time.Time // when the stream last showed that it works
	var pause backoff
	for {
		resp, err := open()
		if err == nil {
			opened, progressed := time.Now(), healthy.IsZero()
			err = decodeLines(resp.Body, func(line T) bool {
				progressed = true
				return handle(line)
			})
			_ = resp.Body.Close()
			if progressed || time.Since(opened) > time.Second {
				healthy, pause = time.Now(), 0
			}
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil || healthy.IsZero():
			return err
		case !isTransient(err), time.Since(healthy) > resumeWindow:
			return fmt.Errorf("%w: %w", broken, err)
		}
		if err := pause.wait(ctx, err); err != nil {
			return err
		}
	}
}

var errEnded = errors.New("the server closed the stream")

// decodeLines passes NDJSON values to handle. It returns nil only if handle ends it.
func decodeLines[T any](r io.Reader, handle func(T) bool) error {
	for dec := json.NewDecoder(r); ; {
		var v T
		if err := dec.Decode(&v); err == io.EOF {
			return errEnded
		} else if err != nil {
			return err
		}
		if !handle(v) {
			return nil
		}
	}
}
