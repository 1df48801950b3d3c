package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/layer"
)

// A Snapshot is an immutable filesystem.
type Snapshot struct {
	ID        string
	CacheKey  string
	CreatedAt time.Time
	Content
}

// Content is what a snapshot is made of.
type Content struct {
	Format layer.Format `json:"format"`
	Layers []Layer      `json:"layers"` // lowest first
	// HostUsr is the fingerprint that the host's /usr had, if that lies below the layers.
	HostUsr string            `json:"host_usr,omitempty"`
	Env     map[string]string `json:"env"`
}

// A Layer is a directory of the snapshot store.
type Layer struct {
	ID   string `json:"id"`
	Size int64  `json:"size"`
}

const selectSnapshots = `SELECT id, cache_key, content, created_at FROM snapshots `

func scanSnapshot(rows *sql.Rows, s *Snapshot) error {
	return rows.Scan(&s.ID, &s.CacheKey, asJSON{&s.Content}, millis{&s.CreatedAt})
}

func noSnapshot(id string) error {
	return fault.NotFound.New("snapshot_not_found", "There is no snapshot %q.", id)
}

// CreateSnapshot stores s. It is durable.
func (db *DB) CreateSnapshot(ctx context.Context, s Snapshot) error {
	return db.write(ctx, durable, func(t *tx) {
		t.exec(`INSERT INTO snapshots (id, cache_key, content, created_at) VALUES ($1, $2, $3, $4)`,
			s.ID, s.CacheKey, asJSON{&s.Content}, s.CreatedAt.UnixMilli())
	})
}

// Snapshot returns a snapshot by its id.
func (db *DB) Snapshot(ctx context.Context, id string) (Snapshot, error) {
	list, err := query(ctx, db, scanSnapshot, selectSnapshots+`WHERE id = $1`, id)
	return first(list, err, noSnapshot(id))
}

// CachedSnapshot returns the newest snapshot with a cache key.
func (db *DB) CachedSnapshot(ctx context.Context, key string) (Snapshot, error) {
	list, err := query(ctx, db, scanSnapshot, selectSnapshots+`WHERE cache_key = $1 ORDER BY created_at DESC LIMIT 1`, key)
	return first(list, err, noSnapshot(key))
}

// Snapshots returns every snapshot, newest first.
func (db *DB) Snapshots(ctx context.Context) ([]Snapshot, error) {
	return query(ctx, db, scanSnapshot, selectSnapshots+`ORDER BY created_at DESC, id`)
}
