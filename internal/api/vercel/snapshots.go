package vercel

import (
	"net/http"
	"slices"
	"time"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/storage/db"
)

func wireSnapshot(snap db.Snapshot) object {
	created := snap.CreatedAt.UnixMilli()
	wire := object{"id": snap.ID, "sourceSandboxId": snap.SandboxID, "region": region, "status": "created", "sizeBytes": snap.Size(), "createdAt": created, "updatedAt": created}
	if !snap.ExpiresAt.IsZero() {
		wire["expiresAt"] = snap.ExpiresAt.UnixMilli()
	}
	return wire
}

func (s *server) takeSnapshot(w http.ResponseWriter, r *http.Request) error {
	var q struct{ Expiration float64 }
	var lifetime time.Duration
	err := readBody(w, r, &q)
	if err == nil && q.Expiration != 0 {
		lifetime, err = duration("expiration", q.Expiration)
	}
	if err != nil {
		return err
	}
	snap, stopped, err := s.Sandboxes.TakeSnapshot(r.Context(), r.PathValue("id"), &lifetime)
	return api.Reply(w, object{"snapshot": wireSnapshot(snap), "sandbox": wireSandbox(stopped)}, err)
}

func (s *server) listSnapshots(w http.ResponseWriter, r *http.Request) error {
	p, err := readPage(r)
	if err != nil {
		return err
	}
	all, err := s.Snapshots.List(r.Context())
	items, pagination := paginate(p, slices.DeleteFunc(all, db.Snapshot.Expired), func(snap db.Snapshot) time.Time { return snap.CreatedAt }, wireSnapshot)
	return api.Reply(w, object{"snapshots": items, "pagination": pagination}, err)
}

func (s *server) getSnapshot(w http.ResponseWriter, r *http.Request) error {
	snap, err := s.Snapshots.FindCurrent(r.Context(), r.PathValue("id"))
	return api.Reply(w, object{"snapshot": wireSnapshot(snap)}, err)
}

func (s *server) deleteSnapshot(w http.ResponseWriter, r *http.Request) error {
	snap, err := s.Snapshots.Find(r.Context(), r.PathValue("id"))
	if err == nil {
		err = s.Snapshots.Delete(r.Context(), snap.ID)
	}
	wire := wireSnapshot(snap)
	wire["status"], wire["updatedAt"] = "deleted", time.Now().UnixMilli()
	return api.Reply(w, object{"snapshot": wire}, err)
}
