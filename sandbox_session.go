package berth

import (
	"context"
	"iter"
	"net/http"
	"time"
)

// A Session is one boot of a plain sandbox.
type Session struct {
	ID         string        `json:"id"`
	Number     int           `json:"number" doc:"From 1."`
	StartedAt  time.Time     `json:"started_at"`
	ExpiresAt  time.Time     `json:"expires_at,omitzero" required:"false" doc:"When it times out. That of a chat's sandbox does not."`
	StoppedAt  time.Time     `json:"stopped_at,omitzero" required:"false"`
	StopReason string        `json:"stop_reason,omitempty" enum:"requested,timeout,snapshot,rollback"`
	Resources  Resources     `json:"resources" doc:"The limits in force. One that is absent is none."`
	Usage      *SessionUsage `json:"usage,omitempty" doc:"Once it has stopped. Absent if its processes were ended before that, or a chat used them."`
}

// SessionUsage is what a session has used.
type SessionUsage struct {
	CPUMillis     int64 `json:"cpu_ms"`
	ReceivedBytes int64 `json:"received_bytes" doc:"Through the gateway, as are those sent."`
	SentBytes     int64 `json:"sent_bytes"`
}

// Stop ends the running session, if there is one, with all its processes. Only a persistent sandbox keeps its files.
func (s *Sandbox) Stop(ctx context.Context) (*Sandbox, error) {
	return s.client.sandboxCall(ctx, http.MethodPost, s.path("/stop"), nil)
}

// Resume begins a session, unless one is running.
func (s *Sandbox) Resume(ctx context.Context) (*Sandbox, error) {
	return s.client.sandboxCall(ctx, http.MethodPost, s.path("/resume"), nil)
}

// Extend puts off the running session's timeout, by whole seconds.
func (s *Sandbox) Extend(ctx context.Context, by time.Duration) (*Sandbox, error) {
	return s.client.sandboxCall(ctx, http.MethodPost, s.path("/extend"), map[string]int{"seconds": int(by.Seconds())})
}

// Sessions yields the sandbox's sessions, newest first.
func (s *Sandbox) Sessions(ctx context.Context) iter.Seq2[Session, error] {
	return listed[Session](ctx, s.client, s.path("/sessions"), nil, "sessions", nil)
}
