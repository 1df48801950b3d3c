package db

import (
	"context"
	"database/sql"
	"time"

	"github.com/berth/berth/internal/base/tenant"
)

// A Standalone is the standalone API's record of a sandbox. It outlives the sandbox's files. A chat's sandbox has one too, with no timeout.
type Standalone struct {
	ID         string
	Tenant     string
	SnapshotID string
	Network    []string // nil is the operator's default
	CreatedAt  time.Time
	Timeout    time.Duration // from CreatedAt, in whole milliseconds; zero is none
	StoppedAt  time.Time
}

// Stopped reports whether the sandbox has been stopped.
func (p Standalone) Stopped() bool { return !p.StoppedAt.IsZero() }

const selectStandalone = `SELECT * FROM (
	SELECT id, tenant, snapshot_id, network, created_at, timeout_ms, stopped_at FROM plain_sandboxes UNION ALL
	SELECT id, tenant, snapshot_id, 'null', created_at, 0, 0 FROM sandboxes
		WHERE EXISTS (SELECT 1 FROM chats WHERE sandbox_id = sandboxes.id) AND NOT EXISTS (SELECT 1 FROM plain_sandboxes WHERE id = sandboxes.id)
	) AS plain `

func scanStandalone(rows *sql.Rows, p *Standalone) error {
	var ms int64
	err := rows.Scan(&p.ID, &p.Tenant, &p.SnapshotID, asJSON{&p.Network}, millis{&p.CreatedAt}, &ms, millis{&p.StoppedAt})
	p.Timeout = time.Duration(ms) * time.Millisecond
	return err
}

// Standalone returns one of the tenant's sandboxes by its id.
func (db *DB) Standalone(ctx context.Context, id string) (Standalone, error) {
	list, err := query(ctx, db, scanStandalone, selectStandalone+`WHERE id = $1 AND tenant = $2`, id, tenant.Of(ctx))
	return first(list, err, noSandbox(id))
}

// Standalones returns the tenant's newest sandboxes that were made after since and before until.
func (db *DB) Standalones(ctx context.Context, since, until time.Time, limit int) ([]Standalone, error) {
	return query(ctx, db, scanStandalone, selectStandalone+`WHERE created_at > $1 AND created_at < $2 AND tenant = $4 ORDER BY created_at DESC, id LIMIT $3`,
		since.UnixMilli(), until.UnixMilli(), limit, tenant.Of(ctx))
}

// RunningStandalone returns any tenant's sandbox by its id, if it has a timeout and has not been stopped.
func (db *DB) RunningStandalone(ctx context.Context, id string) (Standalone, error) {
	list, err := query(ctx, db, scanStandalone, selectStandalone+`WHERE id = $1 AND stopped_at = 0 AND timeout_ms > 0`, id)
	return first(list, err, noSandbox(id))
}

// SaveStandalone stores p. It is durable.
func (db *DB) SaveStandalone(ctx context.Context, p Standalone) error {
	return db.write(ctx, durable, func(t *tx) {
		t.exec(`INSERT INTO plain_sandboxes (id, snapshot_id, network, created_at, timeout_ms, stopped_at, tenant) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (id) DO UPDATE SET network = $3, timeout_ms = $5, stopped_at = $6`,
			p.ID, p.SnapshotID, asJSON{&p.Network}, p.CreatedAt.UnixMilli(), p.Timeout.Milliseconds(), toMillis(p.StoppedAt), t.tenant())
	})
}

// ForgetStandalones deletes the records of sandboxes that stopped before a time.
func (db *DB) ForgetStandalones(ctx context.Context, before time.Time) error {
	return db.write(ctx, quick, func(t *tx) {
		t.exec(`DELETE FROM plain_sandboxes WHERE stopped_at BETWEEN 1 AND $1`, before.UnixMilli())
	})
}

// overdue selects the standalone sandboxes that are running, and past their timeout at $1.
const overdue = `plain_sandboxes WHERE stopped_at = 0 AND timeout_ms > 0 AND created_at + timeout_ms < $1`
