package db

import (
	"context"
	"database/sql"
	"time"

	"github.com/berth/berth/internal/base/tenant"
)

// keptSessions is how many of a sandbox's sessions are remembered.
const keptSessions = 1000

// A Session is one boot of a standalone sandbox.
type Session struct {
	SandboxID string
	Number    int
	StartedAt time.Time
	Record    string // not read by the store; empty for a sandbox's latest
}

// ResumeStandalone stores p, which has a new session, and the session that has ended. It is durable.
func (db *DB) ResumeStandalone(ctx context.Context, p Standalone, ended Session) error {
	return db.write(ctx, durable, func(t *tx) {
		t.saveStandalone(p)
		t.exec(`INSERT INTO plain_sessions (sandbox_id, number, started_at, record) VALUES ($1, $2, $3, $4)`, p.ID, ended.Number, ended.StartedAt.UnixMilli(), ended.Record)
		t.exec(`DELETE FROM plain_sessions WHERE sandbox_id = $1 AND number <= $2`, p.ID, p.Session-keptSessions)
	})
}

// Session returns an earlier session of a sandbox. It reports false if there is none.
func (db *DB) Session(ctx context.Context, sandboxID string, number int) (record string, ok bool, _ error) {
	list, err := query(ctx, db, scanString, `SELECT record FROM plain_sessions WHERE sandbox_id = $1 AND number = $2`, sandboxID, number)
	record, _ = first(list, err, nil)
	return record, len(list) > 0, err
}

// Sessions returns a page of the sessions of one of the tenant's sandboxes, or with no id of all, and the cursor of the next.
func (db *DB) Sessions(ctx context.Context, sandboxID string, page Page) (_ []Session, next string, _ error) {
	s := selection{from: `SELECT id, number, started_at, record FROM (
		SELECT id, tenant, number, e.started_at, record FROM plain_sessions e JOIN plain_sandboxes ON id = sandbox_id
		UNION ALL SELECT id, tenant, session, started_at, '' FROM (` + selectStandalone + `) AS latest) AS sessions`}
	if s.and(`tenant = %s`, tenant.Of(ctx)); sandboxID != "" {
		s.and(`id = %s`, sandboxID)
	}
	scan := func(rows *sql.Rows, s *Session) error {
		return rows.Scan(&s.SandboxID, &s.Number, millis{&s.StartedAt}, &s.Record)
	}
	return queryPage(ctx, db, scan, s, page, [2]string{`started_at`, `id`}, func(s Session) position { return position{s.StartedAt.UnixMilli(), s.SandboxID} })
}

// A SnapshotFilter selects among the snapshots that were taken of the tenant's sandboxes, and have not expired.
type SnapshotFilter struct {
	SandboxID string
	ParentID  string
}

// SandboxSnapshots returns a page of snapshots by their age, and the cursor of the next.
func (db *DB) SandboxSnapshots(ctx context.Context, f SnapshotFilter, page Page) (_ []Snapshot, next string, _ error) {
	s := selection{from: selectSnapshots}
	if s.and(`tenant = %s AND sandbox_id <> '' AND (expires_at = 0 OR expires_at > %s)`, tenant.Of(ctx), Now().UnixMilli()); f.SandboxID != "" {
		s.and(`sandbox_id = %s`, f.SandboxID)
	}
	if f.ParentID != "" {
		s.and(`parent_id <> '' AND parent_id = %s`, f.ParentID)
	}
	return queryPage(ctx, db, scanSnapshot, s, page, [2]string{`created_at`, `id`}, func(s Snapshot) position { return position{s.CreatedAt.UnixMilli(), s.ID} })
}

// SetExpiries sets when snapshots expire, by their ids; the zero time is never. It leaves those that a sandbox other than owner would resume from.
func (db *DB) SetExpiries(ctx context.Context, owner string, times map[string]time.Time) error {
	return db.write(ctx, durable, func(t *tx) {
		for id, at := range times {
			t.exec(`UPDATE snapshots SET expires_at = $2 WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM plain_sandboxes WHERE current_snapshot_id = $1 AND id <> $3)`, id, toMillis(at), owner)
		}
	})
}

// StoppedAt returns the ids of the stopped sandboxes whose files a snapshot stands for, if nothing else keeps it from being deleted.
func (db *DB) StoppedAt(ctx context.Context, snapshotID string) ([]string, error) {
	return query(ctx, db, scanString, `SELECT id FROM plain_sandboxes WHERE stopped_at > 0 AND (kept OR persistent)
		AND current_snapshot_id = (SELECT id FROM snapshots WHERE id = $1 AND NOT `+snapshotHasUsers+`)`, snapshotID)
}
