package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/space"
	"github.com/berth/berth/internal/tenant"
)

// errUnavailable is the error of work for which PostgreSQL cannot be reached.
var errUnavailable = fault.Unavailable.New("database_unavailable", "The server cannot reach its database. Try again shortly.")

const (
	maxConnections = 16
	// outageWait is how far into an outage work still waits for its end, so that a restart fails nothing.
	outageWait = 5 * time.Second
	// commitWait is how long a write goes on asking whether its commit took place.
	commitWait = 2 * time.Minute
	// attemptTimeout ends the wait for a server that neither answers nor hangs up.
	attemptTimeout = 30 * time.Second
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
	if err != nil { // It can quote the password.
		return nil, errors.New("it is not a URL such as postgres://user:password@host/database")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, outageWait)
	db := &postgres{config: config, pool: stdlib.OpenDB(*config)}
	db.pool.SetMaxOpenConns(maxConnections)
	db.pool.SetMaxIdleConns(maxConnections)
	if err := db.migrate(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &DB{db}, nil
}

func (db *postgres) migrate(ctx context.Context) error {
	alone, err := db.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer alone.Rollback() //nolint:errcheck // It only frees the lock.
	if _, err := alone.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, migrationLock); err != nil {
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
	return db.persist(ctx, func(ctx context.Context) (bool, error) {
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
	return db.persist(ctx, func(ctx context.Context) (committing bool, _ error) {
		begun, err := db.pool.BeginTx(ctx, options)
		if err != nil {
			return false, err
		}
		defer begun.Rollback() //nolint:errcheck // It does nothing after a commit.
		t := &tx{ctx: ctx, arrays: true, compile: func(query string) (statement, error) {
			return func(args ...any) (sql.Result, error) { return begun.ExecContext(ctx, query, asText(args)...) }, nil
		}}
		if !db.admit(t, receipt) {
			return false, t.err // With no error, an earlier attempt was committed.
		}
		if f(t); t.err != nil {
			return false, t.err
		}
		return true, begun.Commit()
	})
}

// admit stores a transaction's receipt, and reports whether it is new. A node's lease is
// locked to the transaction's end, so it is never taken away between this check and the commit.
func (db *postgres) admit(t *tx, receipt string) bool {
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

const insertEventArrays = `INSERT INTO events (chat_key, tenant, seq, turn, type, data, call_id) SELECT $1, $2, seq, turn, type, data, NULLIF(call_id, '')
	FROM unnest($3::BIGINT[], $4::BIGINT[], $5::TEXT[], $6::TEXT[], $7::TEXT[]) AS e (seq, turn, type, data, call_id)`

func eventArrays(ctx context.Context, chatKey string, events []Event) []any {
	var seqs, turns []int64
	var types, data, calls []string
	for _, e := range events {
		seqs, turns = append(seqs, e.Seq), append(turns, int64(e.Turn))
		types, data, calls = append(types, e.Type), append(data, string(e.JSON)), append(calls, e.CallID)
	}
	return []any{chatKey, tenant.Of(ctx), seqs, turns, types, data, calls}
}

// append is most of all writes, so it is one statement, fence and commit included.
// It needs no receipt: if it is repeated, its events are there already.
func (db *postgres) append(ctx context.Context, chatKey string, events []Event) error {
	var fence int64
	if db.lease != nil {
		fence = db.lease.Fence
	}
	allowed, err := query(ctx, db, scanInt, `WITH lease AS (SELECT fence FROM nodes WHERE fence = $8 FOR KEY SHARE),
		allowed AS (SELECT 1 WHERE $8 = 0 OR EXISTS (SELECT FROM lease)),
		added AS (`+insertEventArrays+`, allowed ON CONFLICT DO NOTHING)
		SELECT * FROM allowed`, append(eventArrays(ctx, chatKey, events), fence)...)
	_, err = first(allowed, err, ErrFenced)
	return err
}

// persist repeats an attempt that has clashed with another, or has lost its connection.
func (db *postgres) persist(ctx context.Context, attempt func(context.Context) (committing bool, _ error)) error {
	var inDoubtUntil time.Time
	for delay := time.Millisecond; ; delay = min(2*delay, 200*time.Millisecond) {
		bounded, cancel := context.WithTimeout(ctx, attemptTimeout)
		committing, err := attempt(bounded)
		cancel()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		code, lost := classify(err)
		if lost && committing {
			inDoubtUntil = time.Now().Add(commitWait)
		}
		switch down := db.note(lost, err); {
		case lost && down > outageWait && time.Now().After(inDoubtUntil):
			return errUnavailable
		case lost, code == "40001", code == "40P01": // a clash, or a deadlock
			time.Sleep(rand.N(delay))
		case code == "23505":
			return fmt.Errorf("%w: %w", errDuplicate, err)
		case code == "23503":
			return fmt.Errorf("%w: %w", errForeignKey, err)
		case code == "53100":
			return fmt.Errorf("%w: %w", err, syscall.ENOSPC)
		default:
			return err
		}
	}
}

// classify returns an error's SQLSTATE, and whether it means that the server is away.
func classify(err error) (code string, lost bool) {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return "", true
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		const standby, idle = "25006", "25P03" // after a failover; after a pause
		return e.Code, strings.HasPrefix(e.Code, "08") || strings.HasPrefix(e.Code, "57P") || e.Code == standby || e.Code == idle
	}
	_, lost = errors.AsType[net.Error](err)
	return "", lost || slices.ContainsFunc([]error{io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, sql.ErrTxDone, pgconn.ErrConnClosed}, func(kind error) bool { return errors.Is(err, kind) })
}

// note records whether an attempt has reached the server, and returns for how long none has.
func (db *postgres) note(lost bool, cause error) time.Duration {
	db.mu.Lock()
	defer db.mu.Unlock()
	switch {
	case lost && db.downSince.IsZero():
		db.downSince = time.Now()
		slog.Warn("cannot reach the database", "error", cause)
	case !lost && !db.downSince.IsZero():
		db.downSince = time.Time{}
		slog.Info("the database is back")
	}
	return time.Since(db.downSince)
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
			for j := range arg {
				arg[j] = clean(arg[j])
			}
		}
	}
	return args
}
