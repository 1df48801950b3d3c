package vercel

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/standalone"
)

type createRequest struct {
	settings
	Name   string
	Source *struct {
		Type, SnapshotID                  string
		URL, Username, Password, Revision string
		Depth                             int
	}
}

func (q createRequest) params(persistent bool) (standalone.Params, error) {
	p := standalone.Params{Name: q.Name, Settings: standalone.Settings{Persistent: persistent}}
	err := cmp.Or(checkName(q.Name), q.apply(&p.Settings))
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

func checkName(name string) error {
	if slices.Contains([]string{"sessions", "snapshots", "drives"}, name) {
		return fault.BadRequest("name cannot be %q, which is a route of this API.", name)
	}
	return nil
}

func (s *server) create(w http.ResponseWriter, r *http.Request) error {
	var q createRequest
	err := s.readSettings(w, r, &q, &q.settings)
	params, invalid := q.params(!isV1(r))
	if err := cmp.Or(err, invalid); err != nil {
		return err
	}
	params.Source.OwnDir = r.URL.Path == v3
	b, err := s.Sandboxes.Create(r.Context(), params)
	return s.reply(w, r, b, goneIfMissing(r, err))
}

// fork copies a running sandbox's current snapshot, and not its files as they are now, as Vercel does.
func (s *server) fork(w http.ResponseWriter, r *http.Request) error {
	var q struct {
		settings
		Name string
	}
	err := s.readSettings(w, r, &q, &q.settings)
	if err := cmp.Or(err, checkName(q.Name)); err != nil {
		return err
	}
	b, err := s.Sandboxes.Fork(r.Context(), r.PathValue("id"), standalone.ForkParams{Name: q.Name, AtSnapshot: true, Change: q.apply})
	return s.reply(w, r, b, goneIfMissing(r, err))
}

func (s *server) get(w http.ResponseWriter, r *http.Request) error {
	if err := refusePrivate(r); err != nil {
		return err
	}
	if r.URL.Query().Get("resume") == "true" {
		return s.onOwner(s.resume)(w, r)
	}
	b, err := s.Sandboxes.Get(r.Context(), r.PathValue("id"))
	return s.reply(w, r, b, err)
}

func (s *server) resume(w http.ResponseWriter, r *http.Request) error {
	b, resumed, err := s.Sandboxes.Resume(r.Context(), r.PathValue("id"))
	wire := s.describe(r, b, b.Session)
	wire["resumed"] = resumed
	return api.Reply(w, wire, err)
}

func (s *server) update(w http.ResponseWriter, r *http.Request) error {
	var q struct {
		settings
		CurrentSnapshotID string
	}
	err := s.readSettings(w, r, &q, &q.settings)
	if err == nil && q.CurrentSnapshotID != "" { // A wrong id must leave the settings as they are.
		_, err = s.Snapshots.FindCurrent(r.Context(), q.CurrentSnapshotID)
	}
	if err != nil {
		return err
	}
	b, err := s.Sandboxes.Update(r.Context(), r.PathValue("id"), q.apply)
	if err == nil && q.CurrentSnapshotID != "" {
		b, err = s.Sandboxes.Rollback(r.Context(), b.ID, q.CurrentSnapshotID)
	}
	return s.reply(w, r, b, err)
}

func (s *server) delete(w http.ResponseWriter, r *http.Request) error {
	leave := standalone.LeaveAll
	if r.URL.Query().Get("deleteOrphanSnapshots") == "true" {
		leave = standalone.LeaveNone
	}
	b, err := s.Sandboxes.Delete(r.Context(), r.PathValue("id"), leave)
	return s.reply(w, r, b, err)
}
