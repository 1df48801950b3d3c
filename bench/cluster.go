package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/testbed"
)

// A testCluster is two nodes, with a PostgreSQL and an S3 server on this machine.
type testCluster struct {
	owner, other *rig
	database     string
	requests     atomic.Int64 // that have written to the bucket
	bytes        atomic.Int64 // likewise
}

// inCluster has r for the one machine.
func inCluster(ctx context.Context, r *rig) (rows []row, _ error) {
	err := testbed.Outside(ctx, func(t testing.TB) (err error) {
		c, bucket := &testCluster{database: testbed.NewPostgres(t).NewDatabase(t)}, testbed.NewS3(t)
		meter := httptest.NewServer(c.metered(bucket.Address))
		defer meter.Close()
		env := append(bucket.NewBucket(t), "BERTH_DATABASE_URL="+c.database, "BERTH_SECRET=made up for the benchmark")
		env[0] = strings.Replace(env[0], "http://"+bucket.Address, meter.URL, 1)
		for _, node := range []**rig{&c.owner, &c.other} {
			if *node, err = newRig(ctx, r.binary, r.rounds, append(noPool, "--peer-listen=127.0.0.1:0"), env...); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, (*node).close()) }()
		}
		for _, cli := range bareCLIs {
			far, err := c.firstText(ctx, r, cli)
			if rows = append(rows, far); err != nil {
				return err
			}
		}
		costs, err := c.costs(ctx)
		rows = append(rows, costs...)
		return err
	})
	if errors.Is(err, testbed.ErrSkipped) {
		return []row{{work: "a cluster", finding: err.Error(), verdict: notMeasured}}, nil
	}
	return rows, err
}

func (c *testCluster) metered(address string) http.Handler {
	return &httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
		if p.Out.URL.Scheme, p.Out.URL.Host = "http", address; p.In.Method == http.MethodPut {
			c.requests.Add(1)
			c.bytes.Add(p.In.ContentLength)
		}
	}}
}

func (c *testCluster) firstText(ctx context.Context, alone *rig, cli bareCLI) (row, error) {
	far := row{work: "first text, later turn, through a node that is not the owner, " + cli.Name, baseline: "one machine", margin: 10}
	near, _, err1 := firstTurn(ctx, alone, cli)
	chat, _, err2 := firstTurn(ctx, c.owner, cli)
	if err := errors.Join(err1, err2); err != nil {
		return far, err
	}
	chat, err := c.other.Chat(ctx, chat.ID)
	if err != nil {
		return far, err
	}
	if err = far.alternate(alone.rounds, nextTurn(ctx, chat), nextTurn(ctx, near)); err == nil && len(c.other.guests()) > 0 {
		err = errors.New("the chat has moved to the node that was to forward")
	}
	return far, errors.Join(err, near.Delete(ctx), chat.Delete(ctx))
}

// costs measures what a cluster's size follows from.
func (c *testCluster) costs(ctx context.Context) (rows []row, _ error) {
	database, err := pgx.Connect(ctx, c.database)
	if err != nil {
		return nil, err
	}
	defer database.Close(ctx)
	totals := func() (n [4]int64, err error) {
		n[2], n[3] = c.requests.Load(), c.bytes.Load()
		return n, database.QueryRow(ctx, `SELECT CAST(CAST(pg_snapshot_xmax(pg_current_snapshot()) AS TEXT) AS BIGINT), CAST(pg_current_wal_insert_lsn() - '0/0' AS BIGINT)`).Scan(&n[0], &n[1])
	}
	for _, cli := range bareCLIs {
		chat, _, err := firstTurn(ctx, c.owner, cli)
		if err != nil {
			return nil, err
		}
		settle()
		before, err1 := totals()
		_, err2 := timeTurn(ctx, chat, "SLOW 30", time.Now())
		settle()
		after, err3 := totals()
		memory, err4 := c.owner.anonymousMemory()
		if err := errors.Join(err1, err2, err3, err4, chat.Delete(ctx)); err != nil {
			return nil, err
		}
		rows = append(rows, row{work: "a turn of 30 deltas, 100 ms apart, in a cluster, " + cli.Name, finding: fmt.Sprintf(
			"%d transactions (notifications included), %d kB of WAL; %d objects, %d kB in the bucket; %.0f MB of the sandbox's own memory",
			after[0]-before[0], (after[1]-before[1])/1000, after[2]-before[2], (after[3]-before[3])/1000, memory)})
	}
	rate, err := c.commitRate(ctx)
	return append(rows, row{work: "commits of one delta each, from 16 chats at once", finding: fmt.Sprintf("%.0f a second", rate)}), err
}

// commitRate writes as a node does, as fast as the database takes it.
func (c *testCluster) commitRate(ctx context.Context) (float64, error) {
	const chats, each = 16, 500
	ctx = tenant.With(ctx, tenant.Operator)
	database, err := db.OpenPostgres(ctx, c.database)
	if err != nil {
		return 0, err
	}
	defer database.Close()
	lease, err := database.Join(ctx, "", time.Hour)
	if err != nil {
		return 0, err
	}
	defer lease.Close(ctx)
	for i := 0; i < chats && err == nil; i++ {
		_, err = c.owner.NewChat(ctx, berth.ChatOptions{CLI: berth.Codex})
	}
	records, err2 := database.Chats(ctx, db.ChatFilter{Limit: chats})
	if err := errors.Join(err, err2); err != nil {
		return 0, err
	}
	time.Sleep(3 * time.Second) // for their CLIs to have started
	var writers sync.WaitGroup
	began, failures := time.Now(), make([]error, chats)
	for i, chat := range records {
		writers.Go(func() {
			for seq := int64(1); seq <= each && failures[i] == nil; seq++ {
				failures[i] = database.Append(ctx, chat.Key, []db.Event{{Seq: seq, Type: "text.delta", JSON: bytes.Repeat([]byte("x"), 120)}})
			}
		})
	}
	writers.Wait()
	return chats * each / time.Since(began).Seconds(), errors.Join(failures...)
}
