package api

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// keptBytes is how much of any body is kept, so that its request can be sent again.
const keptBytes = 1 << 20

// A replay buffers a request's body so that it can be read again. It is spent once more than limit bytes have been read.
type replay struct {
	spent atomic.Bool

	mu     sync.Mutex // An abandoned reader may still be blocked on source.
	source io.Reader
	limit  int64
	kept   []byte
}

// KeepBody lets a request be forwarded after as much as limit of its body has been read.
func KeepBody(r *http.Request, limit int64) {
	if body := exchangeOf(r).body; body != nil {
		body.mu.Lock()
		defer body.mu.Unlock()
		body.limit = max(body.limit, limit)
	}
}

// reader returns the body from its start.
func (b *replay) reader() io.ReadCloser { return io.NopCloser(&replayReader{replay: b}) }

type replayReader struct {
	*replay
	offset int
}

func (r *replayReader) Read(p []byte) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.offset < len(r.kept) {
		n = copy(p, r.kept[r.offset:])
	} else if n, err = r.source.Read(p); r.spent.Load() || int64(len(r.kept)+n) > r.limit {
		r.spent.Store(true)
	} else {
		r.kept = append(r.kept, p[:n]...)
	}
	r.offset += n
	return n, err
}
