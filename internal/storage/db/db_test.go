package db_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// onBoth runs a test on a new database of each kind, which has the tenant "a" with a snapshot and a sandbox.
func onBoth(t *testing.T, test func(context.Context, *testing.T, *db.DB)) {
	for name, open := range map[string]func(*testing.T) (*db.DB, error){
		"SQLite": func(t *testing.T) (*db.DB, error) { return db.Open(t.Context(), t.TempDir()+"/db") },
		"PostgreSQL": func(t *testing.T) (*db.DB, error) {
			return db.OpenPostgres(t.Context(), tb.SharedPostgres(t).NewDatabase(t))
		},
	} {
		t.Run(name, func(t *testing.T) {
			database := tb.Must(open(t))(t)
			defer database.Close()
			test(furnish(t, database), t, database)
		})
	}
}

func furnish(t *testing.T, database *db.DB) context.Context {
	ctx := tenant.With(t.Context(), "a")
	tb.Check(t, database.CreateKey(ctx, db.Key{ID: "key", Tenant: "a"}, "hash", db.AuditEntry{Tenant: "a", Action: "made"}))
	tb.Check(t, database.CreateSnapshot(ctx, db.Snapshot{ID: "snap", Kind: db.Built, CacheKey: "cached", CreatedAt: db.Now()}))
	tb.Check(t, database.CreateSandbox(ctx, db.Sandbox{ID: "sbx", Tenant: "a", SnapshotID: "snap", CreatedAt: db.Now()}))
	return ctx
}

func newChat(id string) *db.Chat {
	return &db.Chat{ID: id, SandboxID: "sbx", SnapshotID: "snap", Settings: []byte("{}"), Metadata: map[string]string{"of": id}, CreatedAt: db.Now()}
}

func events(turn int, seqs ...int64) (list []db.Event) {
	for _, seq := range seqs {
		list = append(list, db.Event{Seq: seq, Turn: turn, Type: "any", JSON: fmt.Appendf(nil, `{"text":"\u0000é%d"}`, seq)})
	}
	return list
}

func begin(ctx context.Context, database *db.DB, c *db.Chat, number int, seq int64) (db.Turn, error) {
	turn := db.Turn{ChatKey: c.Key, Number: number, Parent: number - 1, FirstSeq: seq, IdempotencyKey: fmt.Sprint("once", number)}
	return turn, database.BeginTurn(ctx, turn, db.Snapshot{}, events(number, seq)[0])
}

func TestChats(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		for _, id := range []string{"one", "two", "three"} {
			tb.Check(t, database.CreateChat(ctx, newChat(id), db.Snapshot{}))
		}
		tb.Equal(t, "a second of an id", fault.Code(database.CreateChat(ctx, newChat("one"), db.Snapshot{})), "chat_exists")
		tb.Equal(t, "a snapshot in use", fault.Code(database.DeleteSnapshot(ctx, "snap")), "snapshot_in_use")
		list := func(ctx context.Context, f db.ChatFilter) (ids []string) {
			for _, c := range tb.Must(database.Chats(ctx, f))(t) {
				ids = append(ids, c.ID)
			}
			return ids
		}
		two := tb.Must(database.Chat(ctx, "two"))(t)
		tb.Equal(t, "a page", list(ctx, db.ChatFilter{Limit: 2}), []string{"three", "two"})
		tb.Equal(t, "the next", list(ctx, db.ChatFilter{Limit: 2, Before: two.Key}), []string{"one"})
		tb.Equal(t, "by metadata", list(ctx, db.ChatFilter{Limit: 9, Metadata: two.Metadata}), []string{"two"})
		tb.Equal(t, "another tenant's", list(tenant.With(ctx, tenant.Operator), db.ChatFilter{Limit: 9}), nil)
		_, err := database.Chat(ctx, "\x00\xff")
		tb.Equal(t, "an id that is no text", fault.Code(err), "chat_not_found")
		_, err = database.Turn(ctx, two.Key, math.MaxInt64)
		tb.Equal(t, "a huge number", fault.Code(err), "turn_not_found")
		plain, _, err := database.Standalones(ctx, db.StandaloneFilter{}, db.Page{Limit: 9})
		tb.Check(t, err)
		tb.Equal(t, "its sandbox as a plain one", len(plain), 1)
	})
}

func TestTurns(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		c, fork := newChat("c"), newChat("fork")
		tb.Check(t, database.CreateChat(ctx, c, db.Snapshot{}))
		turn := tb.Must(begin(ctx, database, c, 1, 1))(t)
		batch := events(1, 2, 3)
		batch[1].CallID = "call"
		tb.Check(t, database.Append(ctx, c.Key, batch))
		tb.Equal(t, "deleted while it runs", tb.Must(database.DeleteChat(ctx, tb.Must(database.Chat(ctx, "c"))(t)))(t), false)
		outcome := db.Outcome{Status: "completed", Diagnostics: "raw \x00\xff bytes", Snapshot: db.Snapshot{ID: "end", Kind: db.Checkpoint, Checkpoint: "tree"}}
		end := events(1, 4)
		end[0].Type = "turn.finished"
		for range 2 {
			tb.Check(t, database.FinishTurn(ctx, turn, end, outcome))
		}
		tb.Equal(t, "its events", tb.Must(database.Events(ctx, c.Key, 0))(t), append(events(1, 1, 2, 3), end...))
		tb.Equal(t, "its call", tb.Must(database.Call(ctx, c.Key, "call"))(t), events(1, 3))
		turn = tb.Must(database.TurnByKey(ctx, c.Key, "once1"))(t)
		tb.Contains(t, "its diagnostics", turn.Diagnostics, "raw ", " bytes")

		tb.Check(t, database.ForkChat(ctx, fork, turn))
		tb.Check(t, database.RewindChat(ctx, *c, db.Turn{}, "", db.Snapshot{}, events(1, 5)[0]))
		rewound := tb.Must(database.Chat(ctx, "c"))(t)
		tb.Equal(t, "heads", []int{rewound.Head, tb.Must(database.Chat(ctx, "fork"))(t).Head}, []int{0, 1})
		tb.Equal(t, "deleted", tb.Must(database.DeleteChat(ctx, rewound))(t), true)
		tb.Check(t, database.PruneCheckpoints(ctx))
		tb.Equal(t, "what the fork keeps", tb.Must(database.Checkpoints(ctx))(t), []string{"tree"})
		tb.Equal(t, "its events", len(tb.Must(database.Events(ctx, fork.Key, 0))(t)), 4)
	})
}

func TestALaterSchemaIsRefused(t *testing.T) {
	check := func(t *testing.T, driver, source string, open func(context.Context, string) (*db.DB, error)) {
		tb.Check(t, tb.Must(open(t.Context(), source))(t).Close())
		raw := tb.Must(sql.Open(driver, source))(t)
		defer raw.Close()
		tb.Must(raw.ExecContext(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`))(t)
		_, err := open(t.Context(), source)
		tb.Contains(t, "the refusal", fmt.Sprint(err), "version 9999", "upgrade berth")
	}
	t.Run("SQLite", func(t *testing.T) { check(t, "sqlite", t.TempDir()+"/db", db.Open) })
	t.Run("PostgreSQL", func(t *testing.T) { check(t, "pgx", tb.SharedPostgres(t).NewDatabase(t), db.OpenPostgres) })
}

func TestWritesThatRace(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		var all sync.WaitGroup
		for i := range 40 {
			c := newChat(fmt.Sprint(i))
			tb.Check(t, database.CreateChat(ctx, c, db.Snapshot{}))
			read := tb.Must(database.Chat(ctx, c.ID))(t)
			all.Go(func() {
				var deleted bool
				var began, deleting error
				var pair sync.WaitGroup
				pair.Go(func() { _, began = begin(ctx, database, c, 1, 1) })
				pair.Go(func() { deleted, deleting = database.DeleteChat(ctx, read) })
				if pair.Wait(); deleting != nil || deleted != errors.Is(began, db.ErrChatDeleted) || !deleted && began != nil {
					t.Errorf("the turn: %v; the deletion: %t, %v", began, deleted, deleting)
				}
				if err := database.PutModelCall(ctx, db.ModelCall{ID: c.Key, ChatKey: c.Key, Began: db.Now(), Spend: db.Spend{Input: 1 << 32}}); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		var tokens int64
		for _, day := range tb.Must(database.Usages(ctx, db.UsageQuery{From: "0", To: "9"}))(t) {
			tokens += day.Input
		}
		tb.Equal(t, "tokens", tokens, 40<<32)
	})
}

func TestServersThatStartTogether(t *testing.T) {
	url := tb.SharedPostgres(t).NewDatabase(t)
	owners := make([]string, 6)
	var all sync.WaitGroup
	for i := range owners {
		all.Go(func() {
			database, err := db.OpenPostgres(t.Context(), url)
			if err == nil {
				defer database.Close()
				owners[i], err = database.Claim(t.Context(), fmt.Sprint("server", i))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if len(slices.Compact(owners)) != 1 || !strings.HasPrefix(owners[0], "server") {
		t.Errorf("the owners are %q", owners)
	}
}

// loseCommit relays connections to a server. Once armed, it passes on one commit, and cuts off the reply.
func loseCommit(t *testing.T, server string, armed *atomic.Bool) (address string) {
	ln := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	var all sync.WaitGroup
	t.Cleanup(func() { _ = ln.Close(); all.Wait() })
	all.Go(func() {
		for client, err := ln.Accept(); err == nil; client, err = ln.Accept() {
			upstream, err := net.Dial("tcp", server)
			if err != nil {
				t.Error(err)
				return
			}
			all.Go(func() { _, _ = io.Copy(upstream, client); _ = upstream.Close() })
			all.Go(func() {
				defer client.Close()
				for buf := make([]byte, 64<<10); ; {
					n, err := upstream.Read(buf)
					if err != nil || bytes.Contains(buf[:n], []byte("COMMIT\x00")) && armed.Swap(false) {
						return
					}
					_, _ = client.Write(buf[:n])
				}
			})
		}
	})
	return ln.Addr().String()
}

func TestACommitWhoseReplyIsLost(t *testing.T) {
	server := tb.SharedPostgres(t)
	var armed atomic.Bool
	database := tb.Must(db.OpenPostgres(t.Context(), strings.Replace(server.NewDatabase(t), server.Address, loseCommit(t, server.Address, &armed), 1)))(t)
	defer database.Close()
	ctx := furnish(t, database)
	armed.Store(true)
	tb.Check(t, database.AddUsage(ctx, db.Usage{UsageKey: db.UsageKey{Day: "2030-01-02"}, Turns: 1}))
	tb.Equal(t, "still armed", armed.Load(), false)
	tb.Equal(t, "turns", tb.Must(database.Usages(ctx, db.UsageQuery{From: "0", To: "9"}))(t)[0].Turns, 1)
}
