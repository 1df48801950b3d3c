package api

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/berth/berth/internal/cluster"
)

// roamPause is the wait before a stream looks again for its sandbox's owner.
const roamPause = 250 * time.Millisecond

// Roam answers with NDJSON from whichever node owns a sandbox, even as that changes. Whenever serve returns a
// [cluster.Redirect], the owner's reply to the same request goes into the stream, and after that serve is called again.
// So each call of serve must begin with a line that lets the client start afresh. Any other return ends the stream.
func Roam(w http.ResponseWriter, r *http.Request, serve func(*Stream) error) {
	out := OpenStream(w, r, NDJSON)
	defer out.Close()
	for ctx := r.Context(); ctx.Err() == nil; {
		err := serve(out)
		redirect, moved := errors.AsType[cluster.Redirect](err)
		if !moved || cluster.Forwarded(ctx) { // The node that forwarded it finds the next owner.
			if err != nil && !moved {
				_ = Explain(r, err) // called only to log the error
			}
			return
		}
		if redirect.To.Fence != 0 {
			// With no server in its context, a proxy returns from a reply that breaks off, and does not panic.
			again := r.WithContext(context.WithValue(ctx, http.ServerContextKey, nil))
			again.Body, again.ContentLength = http.NoBody, 0
			_ = exchangeOf(r).node.Forward(&lineRelay{out: out, header: make(http.Header)}, again, redirect.To) // A failure is tried again.
		}
		select {
		case <-time.After(roamPause):
		case <-ctx.Done():
		}
	}
}

// A lineRelay passes the whole lines of a successful reply on to a stream.
type lineRelay struct {
	out     *Stream
	header  http.Header
	status  int
	partial []byte
}

func (l *lineRelay) Header() http.Header    { return l.header }
func (l *lineRelay) WriteHeader(status int) { l.status = status }

func (l *lineRelay) Write(p []byte) (int, error) {
	if l.status != http.StatusOK {
		return len(p), nil
	}
	l.partial = append(l.partial, p...)
	end := bytes.LastIndexByte(l.partial, '\n') + 1
	lines := l.partial[:end]
	l.partial = l.partial[end:]
	return len(p), l.out.Send(lines)
}
