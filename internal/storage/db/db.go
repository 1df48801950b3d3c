// Package db keeps tenants, snapshots, sandboxes, chats, turns and events in SQL.
//
// A new row belongs to the tenant of the context that makes it.
//
// SQLite and PostgreSQL have one schema and one set of queries. A write that has
// returned survives the death of the process. Those marked durable also survive
// a power loss, with all that came before them.
package db

import (
	"context"
	"database/sql"
	"errors"

	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/fs/space"
)

// A DB is an open database. It is safe for concurrent use.
type DB struct{ engine }

// An engine is SQLite or PostgreSQL.
type engine interface {
	// write runs f in a transaction, as if alone, and perhaps more than once. Once begun it is not cancelled.
	write(ctx context.Context, m mode, f func(*tx)) error
	// read gives the rows of a query to scan, perhaps more than once.
	read(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error
	// Disk returns the one that the database is on, or zero if that is not this machine's.
	Disk() space.Disk
	// Backup writes a consistent copy to a new file, and holds up no writer.
	Backup(ctx context.Context, path string) error
	Close() error
}

// A mode says what a write needs.
type mode int

const (
	quick   mode = 0
	durable mode = 1 << iota
	// growth is a new thing, which is refused on a disk that is all but full. Other writes borrow from its reserve.
	growth
	// additive writes depend on no row that they do not lock, so they need not run as if alone.
	additive
)

// Ping reports whether the database can be read.
func (db *DB) Ping(ctx context.Context) error {
	_, err := db.Tenant(ctx, tenant.Operator)
	return err
}

// The errors of a write that breaks a constraint.
var (
	errDuplicate  = errors.New("a duplicate key")
	errForeignKey = errors.New("a missing or needed row")
)
