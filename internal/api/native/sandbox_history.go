package native

import (
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/sandbox/standalone"
)

// sandboxHistoryRoutes returns those for a plain sandbox's sessions and snapshots.
func (s *server) sandboxHistoryRoutes() []route {
	paged := []*huma.Param{pageLimit, pageCursor}
	return []route{
		{pattern: "POST /v1/sandboxes/{id}/stop", id: "stopSandbox", summary: "End the running session, if there is one", handler: s.onSandboxOwner(s.stopSandbox), reply: berth.Sandbox{}},
		{pattern: "POST /v1/sandboxes/{id}/resume", id: "resumeSandbox", summary: "Begin a session, unless one is running", handler: s.onSandboxOwner(s.resumeSandbox), reply: berth.Sandbox{}},
		{
			pattern: "POST /v1/sandboxes/{id}/extend", id: "extendSandbox", summary: "Put off the running session's timeout",
			handler: s.onSandboxOwner(s.extendSandbox), body: extendOptions{}, reply: berth.Sandbox{},
		},
		{pattern: "GET /v1/sandboxes/{id}/sessions", id: "listSessions", summary: "List a sandbox's sessions, newest first", handler: s.listSessions, params: paged, reply: sessionPage{}},
		{
			pattern: "POST /v1/sandboxes/{id}/snapshots", id: "takeSnapshot", summary: "Stop a sandbox, and keep its files as a snapshot",
			handler: s.onSandboxOwner(s.takeSnapshot), body: berth.SnapshotOptions{}, status: http.StatusCreated, reply: berth.Snapshot{},
		},
		{
			pattern: "GET /v1/sandboxes/{id}/snapshots", id: "listSandboxSnapshots", summary: "List a sandbox's snapshots, automatic ones included, newest first",
			handler: s.listSandboxSnapshots, params: paged, reply: snapshotPage{},
		},
		{
			pattern: "POST /v1/sandboxes/{id}/rollback", id: "rollBackSandbox", summary: "Stop a sandbox, and have its next session begin with a snapshot's files",
			handler: s.onSandboxOwner(s.rollBackSandbox), body: rollbackOptions{}, reply: berth.Sandbox{},
		},
	}
}

func wireSession(session standalone.Session) berth.Session {
	wire := berth.Session{
		ID: session.ID(), Number: session.Number, StartedAt: session.StartedAt, ExpiresAt: session.Deadline(),
		StoppedAt: session.StoppedAt, StopReason: string(session.StopReason), Resources: berth.Resources(session.Resources),
	}
	if used := session.Usage; used != nil {
		wire.Usage = &berth.SessionUsage{CPUMillis: used.CPUTime.Milliseconds(), ReceivedBytes: used.Received, SentBytes: used.Sent}
	}
	return wire
}

func (s *server) stopSandbox(w http.ResponseWriter, r *http.Request) error {
	return s.replySandbox(w, r, http.StatusOK)(s.Sandboxes.Stop(r.Context(), r.PathValue("id")))
}

func (s *server) resumeSandbox(w http.ResponseWriter, r *http.Request) error {
	b, _, err := s.Sandboxes.Resume(r.Context(), r.PathValue("id"))
	return s.replySandbox(w, r, http.StatusOK)(b, err)
}

func (s *server) extendSandbox(w http.ResponseWriter, r *http.Request) error {
	var opts extendOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	return s.replySandbox(w, r, http.StatusOK)(s.Sandboxes.Extend(r.Context(), r.PathValue("id"), time.Duration(opts.Seconds)*time.Second))
}

func (s *server) listSessions(w http.ResponseWriter, r *http.Request) error {
	page, err := api.ReadPage(r)
	if err != nil {
		return err
	}
	list, next, err := s.Sandboxes.Sessions(r.Context(), r.PathValue("id"), page)
	return api.Reply(w, sessionPage{Sessions: api.Each(list, wireSession), Next: next}, err)
}

func (s *server) takeSnapshot(w http.ResponseWriter, r *http.Request) error {
	var opts berth.SnapshotOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	params := standalone.SnapshotParams{Lifetime: api.Lifetime(opts.TTLSeconds), Aside: opts.TTLSeconds != nil && *opts.TTLSeconds > 0}
	snap, _, err := s.Sandboxes.TakeSnapshot(r.Context(), r.PathValue("id"), params)
	if err == nil {
		snap, err = s.Snapshots.Find(r.Context(), snap.ID) // The store works out its parent, and whether it is in use.
	}
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/snapshots/"+snap.ID)
	return api.WriteJSON(w, http.StatusCreated, s.wireSnapshot(snap))
}

func (s *server) listSandboxSnapshots(w http.ResponseWriter, r *http.Request) error {
	page, err := api.ReadPage(r)
	if err != nil {
		return err
	}
	list, next, err := s.Sandboxes.Snapshots(r.Context(), r.PathValue("id"), page)
	return api.Reply(w, snapshotPage{Snapshots: api.Each(list, s.wireSnapshot), Next: next}, err)
}

func (s *server) rollBackSandbox(w http.ResponseWriter, r *http.Request) error {
	var opts rollbackOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	return s.replySandbox(w, r, http.StatusOK)(s.Sandboxes.Rollback(r.Context(), r.PathValue("id"), strings.TrimSpace(opts.SnapshotID)))
}
