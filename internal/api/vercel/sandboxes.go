package vercel

import (
	"cmp"
	"net/http"
	"regexp"
	"runtime"
	"time"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/standalone"
	"github.com/berth/berth/internal/storage/db"
)

const (
	region = "berth"
	cwd    = "/vercel/sandbox"
)

var privateOption = regexp.MustCompile(`__\w+`)

type createRequest struct {
	ProjectID     string // berth has no projects.
	Ports         []int
	Resources     *struct{ Vcpus float64 }
	Runtime       string
	Timeout       *float64
	NetworkPolicy *policy
	Source        *struct {
		Type, SnapshotID                  string
		URL, Username, Password, Revision string
		Depth                             int
	}
}

func (q createRequest) params() (p standalone.Params, err error) {
	switch {
	case len(q.Ports) > 0:
		return p, unsupported("ports", "the SDK builds their addresses on Vercel's own domain")
	case q.Resources != nil:
		return p, unsupported("resources", "the server sets one limit on CPUs and memory for all sandboxes")
	}
	if p.Runtime = q.Runtime; q.Timeout != nil {
		p.Timeout, err = duration("timeout", *q.Timeout)
	}
	if q.NetworkPolicy != nil && err == nil {
		p.Network.Policy, err = q.NetworkPolicy.translate()
	}
	switch source := q.Source; {
	case source == nil || err != nil:
	case source.Type != "git" && (source.Username+source.Password+source.Revision != "" || source.Depth != 0):
		err = unsupported("source.username, password, revision or depth", "they are for git alone")
	case source.Type == "snapshot" && source.SnapshotID != "":
		p.SnapshotID = source.SnapshotID
	case (source.Type == "git" || source.Type == "tarball") && source.URL != "":
		p.Source = standalone.Source{
			URL: source.URL, Git: source.Type == "git", Username: source.Username, Password: source.Password, Revision: source.Revision, Depth: source.Depth,
		}
	default:
		err = fault.BadRequest(`source must be a "snapshot" with a snapshotId, or "git" or a "tarball" with a url.`)
	}
	return p, err
}

func wireSandbox(p standalone.Sandbox) object {
	created := p.CreatedAt.UnixMilli()
	wire := object{
		"id": p.ID, "status": "running", "region": region, "runtime": "snapshot", "vcpus": runtime.NumCPU(), "memory": 0, "cwd": cwd,
		"timeout": p.Session.Timeout.Milliseconds(), "sourceSnapshotId": p.SnapshotID,
		"requestedAt": created, "createdAt": created, "startedAt": created, "updatedAt": created,
	}
	if policy := p.Session.Network.Policy; policy != nil {
		wire["networkPolicy"] = wirePolicy(policy)
	}
	if stopped := p.Session.StoppedAt.UnixMilli(); p.Stopped() {
		wire["status"], wire["stoppedAt"], wire["updatedAt"], wire["duration"] = "stopped", stopped, stopped, stopped-created
	}
	return wire
}

func replySandbox(w http.ResponseWriter) func(standalone.Sandbox, error) error {
	return func(p standalone.Sandbox, err error) error {
		return api.Reply(w, object{"sandbox": wireSandbox(p), "routes": []object{}}, err)
	}
}

func (s *server) create(w http.ResponseWriter, r *http.Request) error {
	var q createRequest
	err := readBody(w, r, &q)
	params, invalid := q.params()
	if err := cmp.Or(err, invalid); err != nil {
		return err
	}
	return replySandbox(w)(s.Sandboxes.Create(r.Context(), params))
}

func (s *server) get(w http.ResponseWriter, r *http.Request) error {
	if name := privateOption.FindString(r.URL.RawQuery); name != "" {
		return unsupported(name, "berth has no such option")
	}
	return replySandbox(w)(s.Sandboxes.Get(r.Context(), r.PathValue("id")))
}

func (s *server) list(w http.ResponseWriter, r *http.Request) error {
	p, err := readPage(r)
	if err != nil {
		return err
	}
	all, _, err := s.Sandboxes.List(r.Context(), db.StandaloneFilter{Since: p.since, Until: p.until}, db.Page{Limit: p.limit + maxTies})
	items, pagination := paginate(p, all, func(p standalone.Sandbox) time.Time { return p.CreatedAt }, wireSandbox)
	return api.Reply(w, object{"sandboxes": items, "pagination": pagination}, err)
}

func (s *server) stop(w http.ResponseWriter, r *http.Request) error {
	return replySandbox(w)(s.Sandboxes.Stop(r.Context(), r.PathValue("id")))
}

func (s *server) extend(w http.ResponseWriter, r *http.Request) error {
	var q struct{ Duration float64 }
	err := readBody(w, r, &q)
	by, invalid := duration("duration", q.Duration)
	if err := cmp.Or(err, invalid); err != nil {
		return err
	}
	return replySandbox(w)(s.Sandboxes.Extend(r.Context(), r.PathValue("id"), by))
}
