// Package store keeps tenants, snapshots, sandboxes, chats, turns and events in SQL.
//
// A new row belongs to the tenant of the context that makes it.
//
// SQLite and PostgreSQL have one schema and one set of queries. A write that has
// returned survives the death of the process. Those marked durable also survive
// a power loss, with all that came before them.
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth/internal/tenant"
)

// A DB is an open database. It is safe for concurrent use.
type DB struct{ engine }

// An engine is SQLite or PostgreSQL.
type engine interface {
	// write runs f in a transaction, as if alone, and perhaps more than once. Once begun it is not cancelled.
	write(ctx context.Context, m mode, f func(*tx)) error
	// read gives the rows of a query to scan, perhaps more than once.
	read(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error
	// checkRoom reports a disk that is known to be full.
	checkRoom() error
	// Backup writes a consistent copy to a new file, and holds up no writer.
	Backup(ctx context.Context, path string) error
	Close() error
}

// A mode says what a write needs.
type mode int

const (
	quick   mode = 0
	durable mode = 1 << iota
	// growth is a new thing, which may not spend the last of the disk.
	growth
	// additive writes depend on no row that they do not lock, so they need not run as if alone.
	additive
)

// Ping reports whether the database can be read, and has room to grow.
func (db *DB) Ping(ctx context.Context) error {
	_, err := db.Tenant(ctx, tenant.Operator)
	return cmp.Or(err, db.checkRoom())
}

// Claim makes id the owner of a database that has none, unless it is empty. It returns the owner.
func (db *DB) Claim(ctx context.Context, id string) (owner string, _ error) {
	err := db.write(ctx, durable, func(t *tx) { t.exec(`UPDATE ownership SET owner = $1 WHERE owner = ''`, id) })
	if err != nil {
		return "", err
	}
	owners, err := query(ctx, db, scanString, `SELECT owner FROM ownership`)
	return strings.Join(owners, ""), err
}

// Transfer gives the database to another owner, if it is still from's.
func (db *DB) Transfer(ctx context.Context, from, to string) error {
	return db.write(ctx, durable, func(t *tx) { t.exec(`UPDATE ownership SET owner = $2 WHERE owner = $1`, from, to) })
}

// A statement is a query that is ready to run.
type statement func(args ...any) (sql.Result, error)

// A tx is a transaction that remembers its first error, and does nothing after it.
type tx struct {
	ctx     context.Context
	compile func(query string) (statement, error)
	arrays  bool // It takes them as arguments, which saves a round trip for each row.
	err     error
}

// tenant returns the owner of the rows that t makes.
func (t *tx) tenant() string { return tenant.Of(t.ctx) }

// exec runs a statement, and returns how many rows it changed.
func (t *tx) exec(query string, args ...any) int64 { return t.prepare(query)(args...) }

// prepare is exec for a statement that is run many times.
func (t *tx) prepare(query string) func(args ...any) int64 {
	var run statement
	if t.err == nil {
		run, t.err = t.compile(query)
	}
	return func(args ...any) (n int64) {
		if t.err != nil {
			return 0
		}
		var result sql.Result
		if result, t.err = run(args...); t.err == nil {
			n, t.err = result.RowsAffected()
		}
		return n
	}
}

// query returns the rows of a query, each read by scan.
func query[T any](ctx context.Context, e engine, scan func(*sql.Rows, *T) error, query string, args ...any) (list []T, _ error) {
	err := e.read(ctx, func(rows *sql.Rows) error {
		for list = nil; rows.Next(); {
			var v T
			if err := scan(rows, &v); err != nil {
				return err
			}
			list = append(list, v)
		}
		return nil
	}, query, args...)
	if err != nil {
		return nil, err
	}
	return list, nil
}

// first returns the first row of a query's result, or else the error missing.
func first[T any](list []T, err, missing error) (v T, _ error) {
	switch {
	case err != nil:
		return v, err
	case len(list) == 0:
		return v, missing
	}
	return list[0], nil
}

// queryMap returns the rows of a query of two columns of text.
func queryMap(ctx context.Context, db *DB, text string, args ...any) (map[string]string, error) {
	pairs, err := query(ctx, db, func(rows *sql.Rows, p *[2]string) error { return rows.Scan(&p[0], &p[1]) }, text, args...)
	m := make(map[string]string, len(pairs))
	for _, p := range pairs {
		m[p[0]] = p[1]
	}
	return m, err
}

// newSortedKey returns a key that is unique, and sorts by age.
func newSortedKey() string { return fmt.Sprintf("%016x%s", time.Now().UnixNano(), rand.Text()[:6]) }

func scanString(rows *sql.Rows, s *string) error { return rows.Scan(s) }

// The errors of a write that breaks a constraint.
var (
	errDuplicate  = errors.New("a duplicate key")
	errForeignKey = errors.New("a missing or needed row")
)

// millis scans a column of Unix milliseconds.
type millis struct{ *time.Time }

func (m millis) Scan(v any) error {
	n, ok := v.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", v)
	}
	if *m.Time = (time.Time{}); n != 0 {
		*m.Time = time.UnixMilli(n).UTC()
	}
	return nil
}

// toMillis stores the zero time as 0, which millis reads back.
func toMillis(t time.Time) int64 { return max(0, t.UnixMilli()) }

// Now returns the time as it will read back from the database.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
