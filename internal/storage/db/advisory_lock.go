package db

import (
	"context"
	"time"
)

// AdvisoryLock waits up to timeout for a lock that is shared between servers, and then proceeds regardless. It avoids
// duplicate work, but does not guarantee exclusion.
func (db *DB) AdvisoryLock(ctx context.Context, name string, timeout time.Duration) (done func()) {
	pg, ok := db.engine.(*postgres)
	if !ok {
		return func() {}
	}
	conn, err := pg.pool.Conn(ctx)
	if err != nil {
		return func() {}
	}
	waiting, cancel := context.WithTimeout(ctx, timeout)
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
