package api

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

// A deadlineWriter fails when its client has read nothing for timeout.
type deadlineWriter struct {
	http.ResponseWriter
	timeout time.Duration
}

// writeSize is how much a client must read within each timeout.
const writeSize = 64 << 10

func (w deadlineWriter) Write(p []byte) (n int, err error) {
	for done := false; !done && err == nil; done = n == len(p) {
		var more int
		w.extend()
		more, err = w.ResponseWriter.Write(p[n:min(n+writeSize, len(p))])
		n += more
	}
	return n, err
}

// FlushError flushes, and then clears the write deadline, which under HTTP/2 would end a stream that is merely idle.
func (w deadlineWriter) FlushError() error {
	rc := http.NewResponseController(w.ResponseWriter)
	w.extend()
	defer rc.SetWriteDeadline(time.Time{}) //nolint:errcheck // It has just been set.
	return rc.Flush()
}

func (w deadlineWriter) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.timeout))
}

func (w deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// LimitReadStall makes r's body fail when the client stalls.
func LimitReadStall(w http.ResponseWriter, r *http.Request) {
	rc := http.NewResponseController(w)
	_ = rc.SetReadDeadline(time.Time{})
	r.Body = deadlineReader{r.Body, rc, ClientTimeout(r)}
}

// ClientTimeout returns how long r's client may stall.
func ClientTimeout(r *http.Request) time.Duration { return exchangeOf(r).timeout }

type deadlineReader struct {
	io.ReadCloser
	rc      *http.ResponseController
	timeout time.Duration
}

func (r deadlineReader) Read(p []byte) (int, error) {
	_ = r.rc.SetReadDeadline(time.Now().Add(r.timeout))
	n, err := r.ReadCloser.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		_ = r.rc.SetReadDeadline(time.Time{})
	}
	return n, err
}
