package standalone

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// ErrNoFiles is the error of resuming a sandbox that has nothing to go on from.
var ErrNoFiles = fault.Conflict.New("snapshot_not_found", "The sandbox cannot be resumed: it is not persistent, or its snapshot has expired or been deleted.")

func noSession(id string) error {
	return fault.NotFound.New("session_not_found", "There is no session %q.", id)
}

// beginSession gives b its next session, which starts now.
func (s *Service) beginSession(b *Sandbox) {
	began := db.Now()
	if !began.After(b.Session.StartedAt) { // Sessions are listed by their starts.
		began = b.Session.StartedAt.Add(time.Millisecond)
	}
	b.earlier = b.Totals()
	b.Session = Session{
		SandboxID: b.ID, Number: b.Session.Number + 1, SnapshotID: cmp.Or(b.CurrentSnapshotID, b.Session.SnapshotID, b.SnapshotID),
		Network: b.Network, Resources: s.AtMost(b.Resources), Asked: b.Resources, StartedAt: began, Timeout: cmp.Or(b.Timeout, defaultTimeout),
	}
}

// Resume starts a new session of a sandbox that has stopped, and reports whether it did.
func (s *Service) Resume(ctx context.Context, ref string) (b Sandbox, resumed bool, err error) {
	b, err = s.manage(ctx, ref, func(m *managed) error {
		if resumed = m.Stopped(); !resumed {
			return nil
		}
		return s.resume(ctx, m)
	})
	return b, resumed && err == nil, err
}

func (s *Service) resume(ctx context.Context, m *managed) error {
	if err := cmp.Or(m.checkSecrets(), s.ensureFiles(ctx, m)); err != nil {
		return err
	}
	if err := s.boot(ctx, m); err != nil {
		ctx := context.WithoutCancel(ctx)
		return errors.Join(err, s.park(ctx, m.ID), s.discard(ctx, m.ID))
	}
	return nil
}

func (s *Service) currentSnapshot(ctx context.Context, b Sandbox) (db.Snapshot, error) {
	snap, err := s.cfg.Snapshots.FindCurrent(ctx, b.CurrentSnapshotID)
	if fault.NotFound.Is(err) {
		err = ErrNoFiles
	}
	return snap, err
}

// ensureFiles gives a stopped sandbox the files of its current snapshot, unless it has kept its own.
func (s *Service) ensureFiles(ctx context.Context, m *managed) error {
	if m.Chat != nil || m.kept && m.CurrentSnapshotID == "" {
		return nil
	}
	snap, err := s.currentSnapshot(ctx, m.Sandbox)
	if err != nil || m.kept {
		return err
	}
	return m.lease.Recreate(ctx, snap)
}

// boot starts a session. It is stored only once it runs, so a failure leaves the sandbox stopped.
func (s *Service) boot(ctx context.Context, m *managed) error {
	ended := m.Session
	ended.Network = Network{Policy: ended.Network.Policy} // The rest has secrets.
	record, err := json.Marshal(ended)
	if err != nil {
		return err
	}
	if s.beginSession(&m.Sandbox); m.Chat != nil {
		m.followChat()
	}
	if err := s.limit(ctx, m.ID, m.Resources); err != nil {
		return err
	}
	if err := s.wake(ctx, m); err != nil {
		return err
	}
	err = s.cfg.DB.ResumeStandalone(context.WithoutCancel(ctx), s.vault.record(&m.Sandbox), db.Session{Number: ended.Number, StartedAt: ended.StartedAt, Record: string(record)})
	if err == nil {
		s.arm(m.Sandbox)
		s.beginUsage(m.ID)
	}
	return err
}

// Session returns the session that ref names, or else the sandbox's latest, with the sandbox.
func (s *Service) Session(ctx context.Context, ref string) (Session, Sandbox, error) {
	r, number, err := s.find(ctx, ref)
	if err != nil {
		return Session{}, Sandbox{}, err
	}
	b, err := s.load(ctx, r)
	if err != nil || number == 0 || number == b.Session.Number {
		return b.Session, b, err
	}
	record, ok, err := s.cfg.DB.Session(ctx, b.ID, number)
	if !ok {
		return Session{}, b, cmp.Or(err, noSession(ref))
	}
	session := Session{SandboxID: b.ID}
	err = json.Unmarshal([]byte(record), &session)
	return session, b, err
}

// Sessions returns a page of a sandbox's sessions by their starts, or with no ref of all the tenant's, and the cursor of the next.
func (s *Service) Sessions(ctx context.Context, ref string, page db.Page) (_ []Session, next string, _ error) {
	id, err := s.idOf(ctx, ref)
	if err != nil {
		return nil, "", err
	}
	records, next, err := s.cfg.DB.Sessions(ctx, id, page)
	list := make([]Session, len(records))
	for i := 0; i < len(list) && err == nil; i++ {
		if r := records[i]; r.Record == "" {
			list[i], _, err = s.Session(ctx, SessionID(r.SandboxID, r.Number))
		} else {
			list[i].SandboxID, err = r.SandboxID, json.Unmarshal([]byte(r.Record), &list[i])
		}
	}
	return list, next, err
}

// idOf returns the id of the sandbox that ref names, or "" for no ref.
func (s *Service) idOf(ctx context.Context, ref string) (string, error) {
	if ref == "" {
		return "", nil
	}
	r, _, err := s.find(ctx, ref)
	return r.ID, err
}
