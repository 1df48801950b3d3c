package db

import (
	"context"
	"time"
)

// AdvisoryLock waits, for at most patience, until no other server is in the work called
// name. It only spares the work being done twice: it does not promise that.
func (db *DB) AdvisoryLock(ctx context.Context, name string, patience time.Duration) (done func()) {
	pg, ok := db.engine.(*postgres)
	if !ok {
		return func() {}
	}
	conn, err := pg.pool.Conn(ctx)
	if err != nil {
		return func() {}
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for locked := false; conn.QueryRowContext(waiting, `SELECT pg_try_advisory_lock(hashtext($1))`, name).Scan(&locked) == nil && !locked; {
		time.Sleep(50 * time.Millisecond)
	}
	return func() {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), outageWait)
		defer cancel()
		_, _ = conn.ExecContext(brief, `SELECT pg_advisory_unlock_all()`) // If this fails, the lock ends with the connection.
		_ = conn.Close()
	}
}
