package db

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/berth/berth/internal/storage/fs/space"
)

const (
	maxConnections = 16
	migrationLock  = 0x6265727468 // "berth"
)

// A postgres is a PostgreSQL database, where every write is durable.
type postgres struct {
	config *pgx.ConnConfig
	pool   *sql.DB
	lease  *Lease // of the node that writes, in a cluster
	writes atomic.Int64

	mu        sync.Mutex
	downSince time.Time // zero while it answers
}

// OpenPostgres connects to the database at url, and brings its schema up to date. Several may do so at once.
func OpenPostgres(ctx context.Context, url string) (*DB, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil { // Omit the error, which can quote the password.
		return nil, errors.New("it is not a URL such as postgres://user:password@host/database")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, outageWait)
	db := &postgres{config: config, pool: stdlib.OpenDB(*config)}
	db.pool.SetMaxOpenConns(maxConnections)
	db.pool.SetMaxIdleConns(maxConnections)
	if err := db.migrate(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return newDB(db), nil
}

func (db *postgres) migrate(ctx context.Context) error {
	lock, err := db.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer lock.Rollback() //nolint:errcheck // It only frees the lock.
	if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, migrationLock); err != nil {
		return err
	}
	return migrate(ctx, db.pool, goose.DialectPostgres, "main")
}

func (db *postgres) Close() error { return db.pool.Close() }

func (*postgres) Disk() space.Disk { return "" }

func (*postgres) Backup(context.Context, string) error {
	return errors.New("its database is PostgreSQL. Stop the server, run pg_dump, and copy the data directory")
}

func (db *postgres) read(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	return db.retry(ctx, func(ctx context.Context) (bool, error) {
		rows, err := db.pool.QueryContext(ctx, query, asText(args)...)
		if err != nil {
			return false, err
		}
		defer rows.Close()
		return false, cmp.Or(scan(rows), rows.Err())
	})
}

func (db *postgres) write(ctx context.Context, m mode, f func(*tx)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	options, receipt := &sql.TxOptions{Isolation: sql.LevelSerializable}, newSortedKey()
	if m&additive != 0 {
		options.Isolation = sql.LevelReadCommitted
	}
	ctx = context.WithoutCancel(ctx)
	if db.writes.Add(1)%1000 == 1 { // If this fails, so does what follows.
		_, _ = db.pool.ExecContext(ctx, `DELETE FROM receipts WHERE id < $1`, fmt.Sprintf("%016x", time.Now().Add(-time.Hour).UnixNano()))
	}
	return db.retry(ctx, func(ctx context.Context) (committing bool, _ error) {
		begun, err := db.pool.BeginTx(ctx, options)
		if err != nil {
			return false, err
		}
		defer begun.Rollback() //nolint:errcheck // It does nothing after a commit.
		t := &tx{ctx: ctx, arrays: true, compile: func(query string) (statement, error) {
			return func(args ...any) (sql.Result, error) { return begun.ExecContext(ctx, query, asText(args)...) }, nil
		}}
		if !db.insertReceipt(t, receipt) {
			return false, t.err // With no error, an earlier attempt was committed.
		}
		if f(t); t.err != nil {
			return false, t.err
		}
		return true, begun.Commit()
	})
}

// insertReceipt records a transaction's id, and reports false if an earlier attempt committed or t has failed. It locks
// the node's lease until the transaction ends, so that the lease cannot be revoked between this check and the commit.
func (db *postgres) insertReceipt(t *tx, receipt string) bool {
	const plain = `INSERT INTO receipts (id) VALUES ($1) ON CONFLICT DO NOTHING`
	if db.lease == nil {
		return t.exec(plain, receipt) > 0
	}
	// The timeout ends the transaction of a node that is paused in it.
	if t.exec(`INSERT INTO receipts (id) SELECT $1 FROM nodes
		WHERE fence = $2 AND set_config('idle_in_transaction_session_timeout', $3, true) <> '' FOR KEY SHARE
		ON CONFLICT DO NOTHING`, receipt, db.lease.Fence, fmt.Sprint(db.lease.term.Milliseconds())) > 0 {
		return true
	}
	if t.exec(plain, receipt) > 0 {
		t.err = ErrFenced
	}
	return false
}

// asText replaces what PostgreSQL cannot keep in text: NUL, and bytes that are not UTF-8.
func asText(args []any) []any {
	args = slices.Clone(args)
	clean := func(s string) string { return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD") }
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			args[i] = clean(arg)
		case []string:
			list := slices.Clone(arg)
			for j := range list {
				list[j] = clean(list[j])
			}
			args[i] = list
		}
	}
	return args
}
