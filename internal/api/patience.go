package api

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

// A patientWriter fails when its client has taken nothing for a while.
type patientWriter struct {
	http.ResponseWriter
	patience time.Duration
}

// writeSize is how much a client must take within that while.
const writeSize = 64 << 10

func (w patientWriter) Write(p []byte) (n int, err error) {
	for done := false; !done && err == nil; done = n == len(p) {
		var more int
		w.extend()
		more, err = w.ResponseWriter.Write(p[n:min(n+writeSize, len(p))])
		n += more
	}
	return n, err
}

// FlushError ends with no deadline, since HTTP/2 would let that end a stream that is only quiet.
func (w patientWriter) FlushError() error {
	rc := http.NewResponseController(w.ResponseWriter)
	w.extend()
	defer rc.SetWriteDeadline(time.Time{}) //nolint:errcheck // It has just been set.
	return rc.Flush()
}

func (w patientWriter) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.patience))
}

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Impatient makes r's body fail when the client stalls.
func Impatient(w http.ResponseWriter, r *http.Request) {
	rc := http.NewResponseController(w)
	_ = rc.SetReadDeadline(time.Time{})
	r.Body = patientReader{r.Body, rc, Patience(r)}
}

// Patience returns how long r's client may stand still.
func Patience(r *http.Request) time.Duration { return exchangeOf(r).patience }

type patientReader struct {
	io.ReadCloser
	rc       *http.ResponseController
	patience time.Duration
}

func (r patientReader) Read(p []byte) (int, error) {
	_ = r.rc.SetReadDeadline(time.Now().Add(r.patience))
	n, err := r.ReadCloser.Read(p)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		_ = r.rc.SetReadDeadline(time.Time{})
	}
	return n, err
}
