// Package store keeps tenants, snapshots, sandboxes, chats, turns and events in SQL.
//
// A new row belongs to the tenant of the context that makes it.
//
// A write that has returned survives the death of the process. Those marked
// durable also survive a power loss, with all that came before them.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"syscall"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/berth/berth/internal/tenant"
)

//go:embed migrations
var migrations embed.FS

// A DB is an open database. It is safe for concurrent use.
type DB struct {
	path    string
	reserve reserve
	reader  *sql.DB
	writer  *sql.DB // one connection, so writers queue here rather than spin on SQLite's lock

	reads, writes statements
}

// Open opens the SQLite database at path, and brings its schema up to date.
func Open(ctx context.Context, path string) (*DB, error) {
	db, err := open(ctx, path, "main", "")
	if err == nil {
		db.reserve = reserve(path + "-reserve")
		db.reserve.refill()
	}
	return db, err
}

// open applies the migrations of a schema. pragmas shape a new file.
func open(ctx context.Context, path, schema, pragmas string) (*DB, error) {
	if _, err := os.Stat(path); err != nil && pragmas != "" { // They must come before WAL, and the driver sorts them.
		if err := withConnection(ctx, path, pragmas+"; VACUUM"); err != nil {
			return nil, err
		}
	}
	dsn := dsnOf(path)
	writer, err := sql.Open("sqlite", dsn+"&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=journal_size_limit(16777216)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	reader, err := sql.Open("sqlite", dsn+"&_pragma=query_only(1)")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	writer.SetMaxOpenConns(1)
	reader.SetMaxOpenConns(4)
	reader.SetMaxIdleConns(4)
	db := &DB{path: path, reader: reader, writer: writer, reads: statements{db: reader}, writes: statements{db: writer}}
	if err := db.migrate(ctx, schema); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return db, nil
}

func (db *DB) migrate(ctx context.Context, schema string) error {
	files, err := fs.Sub(migrations, "migrations/"+schema)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db.writer, files)
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

func dsnOf(path string) string {
	return (&url.URL{Scheme: "file", Path: path}).String() + "?_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)"
}

// withConnection runs statements on a connection of their own.
func withConnection(ctx context.Context, path, statements string, args ...any) error {
	conn, err := sql.Open("sqlite", dsnOf(path))
	if err != nil {
		return err
	}
	_, err = conn.ExecContext(ctx, statements, args...)
	return errors.Join(err, conn.Close())
}

// Backup writes a consistent copy to a new file, and holds up no writer.
func (db *DB) Backup(ctx context.Context, path string) error {
	return withConnection(ctx, db.path, `VACUUM INTO $1`, path)
}

// Ping reports whether the database can be read, and has room to grow.
func (db *DB) Ping(ctx context.Context) error {
	if _, err := db.Tenant(ctx, tenant.Operator); err != nil {
		return err
	}
	if !hasRoom(db.path, reserveSize) {
		return syscall.ENOSPC
	}
	return nil
}

// Close closes the database.
func (db *DB) Close() error { return errors.Join(db.reader.Close(), db.writer.Close()) }

// A tx is a transaction that remembers its first error, and does nothing after it.
type tx struct {
	ctx context.Context
	sql *sql.Tx
	err error

	known   *statements
	unknown []string // queries to prepare once the only connection is free
}

// tenant returns the owner of the rows that t makes.
func (t *tx) tenant() string { return tenant.Of(t.ctx) }

// statement returns query, ready to run until the transaction ends.
func (t *tx) statement(query string) (stmt *sql.Stmt) {
	if t.err != nil {
		return nil
	}
	if stmt = t.known.cached(query); stmt != nil {
		return t.sql.StmtContext(t.ctx, stmt)
	}
	t.unknown = append(t.unknown, query)
	stmt, t.err = t.sql.PrepareContext(t.ctx, query)
	return stmt
}

// exec runs a statement, and returns how many rows it changed.
func (t *tx) exec(query string, args ...any) (n int64) {
	stmt := t.statement(query)
	if t.err != nil {
		return 0
	}
	var result sql.Result
	if result, t.err = stmt.ExecContext(t.ctx, args...); t.err == nil {
		n, t.err = result.RowsAffected()
	}
	return n
}

// prepare returns a function that runs a statement, for use many times.
func (t *tx) prepare(query string) func(args ...any) {
	stmt := t.statement(query)
	return func(args ...any) {
		if t.err == nil {
			_, t.err = stmt.ExecContext(t.ctx, args...)
		}
	}
}

type durability bool

const (
	quick   durability = false
	durable durability = true
)

// write runs f in a transaction. Once begun it is not cancelled, so an error
// always means that nothing was written.
func (db *DB) write(ctx context.Context, d durability, f func(*tx)) error {
	err := db.transact(ctx, d, f)
	switch {
	case d == quick:
	case err == nil:
		db.reserve.refill()
	case errors.Is(err, syscall.ENOSPC) && db.reserve.spend():
		return db.transact(ctx, d, f)
	}
	return err
}

func (db *DB) transact(ctx context.Context, d durability, f func(*tx)) (err error) {
	defer func() {
		if hasCode(err, sqlite3.SQLITE_FULL) || hasCode(err, sqlite3.SQLITE_IOERR_SHMSIZE) {
			err = fmt.Errorf("%w: %w", err, syscall.ENOSPC)
		}
	}()
	conn, err := db.writer.Conn(ctx)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	t := &tx{ctx: ctx, known: &db.writes}
	defer func() {
		_ = conn.Close()
		for _, query := range t.unknown {
			_, _ = db.writes.prepare(ctx, query) // Its next use tries again.
		}
	}()
	if d == durable {
		if _, err := conn.ExecContext(ctx, "PRAGMA synchronous = FULL"); err != nil {
			return err
		}
		defer conn.ExecContext(ctx, "PRAGMA synchronous = NORMAL") //nolint:errcheck // FULL is only slower.
	}
	if t.sql, err = conn.BeginTx(ctx, nil); err != nil {
		return err
	}
	defer t.sql.Rollback() //nolint:errcheck // It does nothing after a commit.
	if f(t); t.err != nil {
		return t.err
	}
	return t.sql.Commit()
}

// query returns the rows of a query, each read by scan.
func query[T any](ctx context.Context, db *DB, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	rows, err := db.reads.query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var list []T
	for rows.Next() {
		var v T
		if err := scan(rows, &v); err != nil {
			return nil, err
		}
		list = append(list, v)
	}
	return list, rows.Err()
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

func hasCode(err error, code int) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && e.Code() == code
}

func isCorrupt(err error) bool    { return hasCode(err, sqlite3.SQLITE_CORRUPT) }
func isDuplicate(err error) bool  { return hasCode(err, sqlite3.SQLITE_CONSTRAINT_UNIQUE) }
func isForeignKey(err error) bool { return hasCode(err, sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY) }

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
