package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"sync"
	"time"
)

// The media types of streams.
const (
	NDJSON = "application/x-ndjson; charset=utf-8"
	SSE    = "text/event-stream; charset=utf-8"
)

// TurnHeader has the number of the turn that a dialect's stream shows, by which its client can cancel it.
const TurnHeader = "Berth-Turn"

// A Stream is a reply that is flushed as it is written. When it is quiet it
// sends blank lines, so that proxies keep it open. It is safe for concurrent use.
type Stream struct {
	w        http.ResponseWriter
	interval time.Duration

	mu     sync.Mutex
	quiet  *time.Timer
	closed bool
}

// OpenStream begins a reply. The handler must close it before it returns.
func OpenStream(w http.ResponseWriter, r *http.Request, mediaType string) *Stream {
	return openStream(w, r, mediaType, "\n")
}

// OpenEventStream is like OpenStream for [SSE], but keeps alive with comments.
func OpenEventStream(w http.ResponseWriter, r *http.Request) *Stream {
	return openStream(w, r, SSE, ": keepalive\n\n")
}

// KeepAlive returns how long a reply to r may be quiet.
func KeepAlive(r *http.Request) time.Duration { return exchangeOf(r).keepAlive }

func openStream(w http.ResponseWriter, r *http.Request, mediaType, keepAlive string) *Stream {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "no-cache, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(w).Flush()
	s := &Stream{w: w, interval: KeepAlive(r)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quiet = time.AfterFunc(s.interval, func() { _ = s.Send([]byte(keepAlive)) })
	return s
}

// Send writes and flushes whole lines or frames.
func (s *Stream) Send(b []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return http.ErrAbortHandler
	}
	defer s.quiet.Reset(s.interval)
	if _, err := s.w.Write(b); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

// SendJSON writes each value as a line.
func (s *Stream) SendJSON(values ...any) error {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	for _, v := range values {
		if err := enc.Encode(v); err != nil {
			return err
		}
	}
	return s.Send(buf.Bytes())
}

// Close stops the keep-alives.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.quiet.Stop()
}
