package native

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/standalone"
	"github.com/berth/berth/internal/storage/db"
)

func (s *server) sandboxRoutes() []route {
	return []route{
		{
			pattern: "POST /v1/sandboxes", id: "createSandbox", summary: "Make a sandbox with no chat", handler: s.createSandbox,
			body: berth.SandboxOptions{}, status: http.StatusCreated, reply: berth.Sandbox{},
		},
		{
			pattern: "GET /v1/sandboxes", id: "listSandboxes", summary: "List sandboxes, those of chats included, newest first", handler: s.listSandboxes, reply: sandboxPage{},
			params: []*huma.Param{
				pageLimit, pageCursor, keyedParam("tags"), param("query", "name_prefix", "string", ""), param("query", "status", "string", "running or stopped."),
			},
		},
		{pattern: "GET /v1/sandboxes/{id}", id: "getSandbox", summary: "Get a sandbox by its name or its id, without resuming it", handler: s.getSandbox, reply: berth.Sandbox{}},
		{
			pattern: "PATCH /v1/sandboxes/{id}", id: "updateSandbox", summary: "Change a sandbox, without resuming it",
			handler: s.onSandboxOwner(s.patchSandbox), body: berth.SandboxPatch{}, reply: berth.Sandbox{},
		},
		{
			pattern: "DELETE /v1/sandboxes/{id}", id: "deleteSandbox", summary: "Delete a sandbox, with its files and its automatic snapshots",
			handler: s.onSandboxOwner(s.deleteSandbox), status: http.StatusNoContent,
		},
		{
			pattern: "POST /v1/sandboxes/{id}/fork", id: "forkSandbox", summary: "Make a new sandbox with this one's present files and its settings",
			handler: s.onSandboxOwner(s.forkSandbox), body: berth.SandboxForkOptions{}, status: http.StatusCreated, reply: berth.Sandbox{},
		},
	}
}

// onSandboxOwner has the node that owns the path's sandbox handle a request.
func (s *server) onSandboxOwner(h api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return s.Sandboxes.OnOwner(r.Context(), r.PathValue("id"), func() error { return h(w, r) })
	}
}

// wireSandbox describes a sandbox, with none of its secrets.
func (s *server) wireSandbox(r *http.Request, b standalone.Sandbox) *berth.Sandbox {
	status, network := berth.SandboxRunning, b.Session.Network
	if b.Stopped() {
		if status = berth.SandboxStopped; b.Chat == nil {
			network = b.Network
		}
	}
	wire := &berth.Sandbox{
		ID: b.ID, Name: b.Name, Status: status, Session: wireSession(b.Session), SnapshotID: b.SnapshotID, CurrentSnapshotID: b.CurrentSnapshotID,
		Runtime: b.Runtime, Persistent: b.Persistent, TimeoutSeconds: seconds(b.Timeout), Network: network.Policy,
		NetworkRules: api.Each(network.Rules, func(rule egress.Rule) berth.NetworkRuleInfo {
			return berth.NetworkRuleInfo{Host: rule.Host, HeaderNames: slices.Sorted(maps.Keys(rule.Headers))}
		}),
		CredentialURLs: api.Each(network.Credentials, func(c egress.Credential) string { return c.URL }),
		EnvNames:       slices.Sorted(maps.Keys(b.Env)), Tags: make(map[string]string), Routes: s.Routes(r, b.ID, b.Ports),
		Resources: berth.Resources(b.Resources), Retention: berth.Retention{Keep: b.Retention.Keep},
		CreatedAt: b.CreatedAt, UpdatedAt: b.UpdatedAt,
	}
	maps.Copy(wire.Tags, b.Tags)
	if lifetime := cmp.Or(b.Retention.KeptLifetime, b.Retention.Lifetime); lifetime != nil {
		wire.Retention.TTLSeconds = new(seconds(*lifetime))
	}
	if b.Chat != nil {
		wire.ChatID = b.Chat.ID
	}
	return wire
}

// seconds rounds up, since zero would mean no limit.
func seconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }

// replySandbox returns a function that answers with a sandbox, unless there is an error.
func (s *server) replySandbox(w http.ResponseWriter, r *http.Request, status int) func(standalone.Sandbox, error) error {
	return func(b standalone.Sandbox, err error) error {
		if err != nil {
			return err
		}
		if status == http.StatusCreated {
			w.Header().Set("Location", "/v1/sandboxes/"+b.ID)
		}
		return api.WriteJSON(w, status, s.wireSandbox(r, b))
	}
}

func (s *server) createSandbox(w http.ResponseWriter, r *http.Request) error {
	var opts berth.SandboxOptions
	err := s.readBody(w, r, &opts)
	if err := cmp.Or(err, s.CheckPorts(r, opts.Ports)); err != nil {
		return err
	}
	return s.replySandbox(w, r, http.StatusCreated)(s.Sandboxes.Create(r.Context(), api.SandboxParams(opts)))
}

func (s *server) listSandboxes(w http.ResponseWriter, r *http.Request) error {
	page, err := api.ReadPage(r)
	if err != nil {
		return err
	}
	filter := db.StandaloneFilter{NamePrefix: r.URL.Query().Get("name_prefix"), Tags: keyed(r, "tags")}
	switch status := berth.SandboxStatus(r.URL.Query().Get("status")); status {
	case "":
	case berth.SandboxRunning, berth.SandboxStopped:
		filter.Stopped = new(status == berth.SandboxStopped)
	default:
		return fault.BadRequest("status must be running or stopped, not %.40q.", status)
	}
	list, next, err := s.Sandboxes.List(r.Context(), filter, page)
	if err != nil {
		return err
	}
	wire := api.Each(list, func(b standalone.Sandbox) *berth.Sandbox { return s.wireSandbox(r, b) })
	return api.WriteJSON(w, http.StatusOK, sandboxPage{Sandboxes: wire, Next: next})
}

func (s *server) getSandbox(w http.ResponseWriter, r *http.Request) error {
	return s.replySandbox(w, r, http.StatusOK)(s.Sandboxes.Get(r.Context(), r.PathValue("id")))
}

func (s *server) patchSandbox(w http.ResponseWriter, r *http.Request) error {
	var patch berth.SandboxPatch
	err := s.readBody(w, r, &patch)
	if err := cmp.Or(err, s.CheckPorts(r, patch.Ports)); err != nil {
		return err
	}
	return s.replySandbox(w, r, http.StatusOK)(s.Sandboxes.Update(r.Context(), r.PathValue("id"), api.SandboxChange(patch)))
}

func (s *server) deleteSandbox(w http.ResponseWriter, r *http.Request) error {
	_, err := s.Sandboxes.Delete(r.Context(), r.PathValue("id"), standalone.LeaveManual)
	return noContent(w, err)
}

func (s *server) forkSandbox(w http.ResponseWriter, r *http.Request) error {
	var opts berth.SandboxForkOptions
	err := s.readBody(w, r, &opts)
	if err := cmp.Or(err, s.CheckPorts(r, opts.Ports)); err != nil {
		return err
	}
	params := standalone.ForkParams{Name: opts.Name, Change: api.SandboxChange(opts.SandboxPatch)}
	return s.replySandbox(w, r, http.StatusCreated)(s.Sandboxes.Fork(r.Context(), r.PathValue("id"), params))
}
