package db_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func TestLeases(t *testing.T) {
	url := tb.SharedPostgres(t).NewDatabase(t)
	join := func(address string, term time.Duration) (*db.DB, *db.Lease) {
		database := tb.Must(db.OpenPostgres(t.Context(), url))(t)
		lease := tb.Must(database.Join(t.Context(), address, term))(t)
		t.Cleanup(func() { tb.Check(t, errors.Join(lease.Close(context.Background()), database.Close())) })
		return database, lease
	}
	silentDB, silent := join("silent", 200*time.Millisecond)
	database, other := join("other", time.Hour)
	ctx := furnish(t, database)
	tb.Equal(t, "fences", []int64{silent.Fence, other.Fence}, []int64{1, 2})

	tb.Equal(t, "the first to take it", tb.Must(silent.Take(ctx, "sbx"))(t).Fence, silent.Fence)
	tb.Equal(t, "the second", tb.Must(other.Take(ctx, "sbx"))(t).Address, "silent")
	tb.Check(t, other.Release(ctx, "sbx"))
	tb.Equal(t, "after another's release", tb.Must(other.Owner(ctx, "sbx"))(t).Address, "silent")
	tb.Equal(t, "no sandbox", tb.Must(other.Take(ctx, "none"))(t), db.Node{})
	tb.Equal(t, "a lease that runs", tb.Must(silent.Expel(ctx))(t), nil)

	// A write that has passed the check, and waits for a row, keeps the lease from being taken away.
	conn := tb.Must(pgx.Connect(ctx, url))(t)
	defer conn.Close(ctx)
	tb.Must(conn.Exec(ctx, `BEGIN; SELECT FROM sandboxes FOR UPDATE`))(t)
	written := make(chan error)
	go func() { written <- silentDB.SetHead(ctx, "sbx", "in time", true) }()
	tb.Eventually(t, "it waits, past its term", func() (waits bool) {
		tb.Check(t, conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid)))`).Scan(&waits))
		return waits && tb.Must(other.Nodes(ctx))(t)[0].Expired
	})
	tb.Equal(t, "expelled during a write", tb.Must(other.Expel(ctx))(t), nil)
	tb.Must(conn.Exec(ctx, `COMMIT`))(t)
	tb.Check(t, <-written)

	tb.Equal(t, "expelled", tb.Must(other.Expel(ctx))(t), []string{"silent"})
	c := newChat("c")
	tb.Check(t, database.CreateChat(ctx, c, db.Snapshot{}))
	_, err := silent.Take(ctx, "sbx")
	for _, err := range []error{err, silentDB.Append(ctx, c.Key, events(1, 1)), silent.Renew(ctx, 1), silentDB.SetHead(ctx, "sbx", "late", true), silentDB.CreateChat(ctx, newChat("late"), db.Snapshot{})} {
		tb.Equal(t, "a write afterwards", fault.Code(err), "node_fenced")
	}
	tb.Equal(t, "its events", tb.Must(database.Events(ctx, c.Key, 0))(t), nil)
	tb.Equal(t, "its next owner", tb.Must(other.Take(ctx, "sbx"))(t).Fence, other.Fence)
	tb.Equal(t, "its head", tb.Must(database.Sandbox(ctx, "sbx"))(t).Head, "in time")
}
