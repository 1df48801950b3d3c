package scripted

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"time"
)

// A stream writes server-sent events.
type stream struct {
	ctx       context.Context
	w         http.ResponseWriter
	beforeCut func(context.Context)
	stopped   bool
}

func newStream(ctx context.Context, w http.ResponseWriter) *stream {
	w.Header().Set("Content-Type", "text/event-stream")
	return &stream{ctx: ctx, w: w}
}

func (s *stream) send(event object) {
	if s.stopped {
		return
	}
	data, _ := json.Marshal(event)
	if name, ok := event["type"]; ok {
		fmt.Fprintf(s.w, "event: %s\n", name)
	}
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush()
}

// words yields a reply's words at its pace. A cut drops the connection.
func (s *stream) words(r reply) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, word := range r.words {
			s.stopped = (r.stop || r.fail) && i >= 2
			if r.cut && i == 2 {
				s.cut()
			}
			if s.ctx.Err() != nil || !yield(word) {
				return
			}
			if s.wait(r.pause); i == 0 {
				s.wait(r.silence)
			}
		}
	}
}

// cut drops the connection, once what was sent has had time to be read.
func (s *stream) cut() {
	if s.wait(100 * time.Millisecond); s.beforeCut != nil {
		s.beforeCut(s.ctx)
	}
	panic(http.ErrAbortHandler)
}

func (s *stream) wait(d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-s.ctx.Done():
		}
	}
}
