package db

import (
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
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/berth/berth/internal/base/fault"
)

// errUnavailable is the error of work for which PostgreSQL cannot be reached.
var errUnavailable = fault.Unavailable.New("database_unavailable", "The server cannot reach its database. Try again shortly.")

const (
	// outageWait is how long into an outage calls keep retrying, so that a database restart fails nothing.
	outageWait = 5 * time.Second
	// commitWait is how long a write keeps retrying to learn whether its commit succeeded.
	commitWait = 2 * time.Minute
	// attemptTimeout ends the wait for a server that neither answers nor hangs up.
	attemptTimeout = 30 * time.Second
)

// retry repeats an attempt after a serialization failure, a deadlock or a lost connection.
func (db *postgres) retry(ctx context.Context, attempt func(context.Context) (committing bool, _ error)) error {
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
		switch down := db.trackOutage(lost, err); {
		case lost && down > outageWait && time.Now().After(inDoubtUntil):
			return errUnavailable
		case lost, code == "40001", code == "40P01": // a serialization failure, or a deadlock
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

// classify returns an error's SQLSTATE, and whether the error means that the server is unreachable.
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

// trackOutage records whether an attempt reached the server, and returns how long the current outage has lasted.
func (db *postgres) trackOutage(lost bool, cause error) time.Duration {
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
