package api

import (
	"io"
	"net/http"
	"time"
)

// transferTimeout is how long a transfer may stand still while it keeps a sandbox live.
const transferTimeout = time.Minute

// Impatient makes r's body fail, and returns a writer to w that fails, when the client stalls.
func Impatient(w http.ResponseWriter, r *http.Request) io.Writer {
	t := transfer{r.Body, w, http.NewResponseController(w)}
	r.Body = t
	return t
}

type transfer struct {
	io.ReadCloser
	w  io.Writer
	rc *http.ResponseController
}

func (t transfer) Read(p []byte) (int, error) {
	_ = t.rc.SetReadDeadline(time.Now().Add(transferTimeout))
	defer t.rc.SetReadDeadline(time.Time{}) //nolint:errcheck // It has just been set.
	return t.ReadCloser.Read(p)
}

func (t transfer) Write(p []byte) (int, error) {
	_ = t.rc.SetWriteDeadline(time.Now().Add(transferTimeout)) // The server clears it after the reply.
	return t.w.Write(p)
}
