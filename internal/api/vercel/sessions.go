package vercel

import (
	"cmp"
	"net/http"

	"github.com/berth/berth/internal/api"
)

func (s *server) getSession(w http.ResponseWriter, r *http.Request) error {
	if err := refusePrivate(r); err != nil {
		return err
	}
	session, b, err := s.Sandboxes.Session(r.Context(), r.PathValue("id"))
	return api.Reply(w, s.describe(r, b, session), err)
}

// stop answers with the session that was named, which may not be the latest, and with its snapshot if that is the current one.
func (s *server) stop(w http.ResponseWriter, r *http.Request) error {
	b, err := s.Sandboxes.Stop(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	session, _, err := s.Sandboxes.Session(r.Context(), r.PathValue("id"))
	wire := s.describe(r, b, session)
	if snap, missing := s.Snapshots.Find(r.Context(), b.CurrentSnapshotID); missing == nil && sourceSession(snap) == session.ID() {
		wire["snapshot"] = wireSnapshot(snap)
	}
	return api.Reply(w, wire, err)
}

func (s *server) extend(w http.ResponseWriter, r *http.Request) error {
	var q struct{ Duration float64 }
	err := readBody(w, r, &q)
	by, invalid := duration("duration", q.Duration)
	if err := cmp.Or(err, invalid); err != nil {
		return err
	}
	b, err := s.Sandboxes.Extend(r.Context(), r.PathValue("id"), by)
	return s.reply(w, r, b, err)
}

func (s *server) setNetwork(w http.ResponseWriter, r *http.Request) error {
	var q policy
	err := readBody(w, r, &q)
	network, invalid := q.translate()
	if err := cmp.Or(err, invalid); err != nil {
		return err
	}
	b, err := s.Sandboxes.SetNetwork(r.Context(), r.PathValue("id"), network)
	return s.reply(w, r, b, err)
}
