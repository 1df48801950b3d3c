package db_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func ofType(eventType string, list []db.Event) []db.Event {
	for i := range list {
		list[i].Type = eventType
	}
	return list
}

func TestDeliveriesAreStoredWithTheirEvents(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		logOf := func(id string) (list []string) {
			for _, d := range slices.Backward(tb.Must(database.Deliveries(ctx, id, "", 99))(t)) {
				list = append(list, fmt.Sprint(d.ChatID, " ", d.Seq, " ", d.Type))
			}
			return list
		}
		c := newChat("c")
		tb.Check(t, database.CreateChat(ctx, c, db.Snapshot{}))
		tb.Check(t, database.CreateWebhook(tenant.With(ctx, tenant.Operator), db.Webhook{ID: "other", Events: []string{"any", "turn.finished"}}))
		turn := tb.Must(begin(ctx, database, c, 1, 1))(t)
		tb.Equal(t, "announcements with no webhook", len(database.Queued()), 0)

		tb.Check(t, database.CreateWebhook(ctx, db.Webhook{ID: "all", Events: []string{"any", "text.delta", "turn.finished"}}))
		tb.Check(t, database.CreateWebhook(ctx, db.Webhook{ID: "ends", Events: []string{"company", "turn.finished"}}))
		batch := append(ofType("text.delta", events(1, 2)), events(1, 3, 4)...)
		tb.Check(t, database.Append(ctx, c.Key, batch))
		<-database.Queued()
		_ = database.Append(ctx, c.Key, batch) // SQLite refuses a repeat, and PostgreSQL passes over it.
		tb.Check(t, database.FinishTurn(ctx, turn, ofType("turn.finished", events(1, 5)), db.Outcome{Status: "completed"}))
		<-database.Queued()
		tb.Check(t, database.ForkChat(ctx, newChat("fork"), turn))
		tb.Equal(t, "the logs", [][]string{logOf("all"), logOf("ends"), logOf("other")},
			[][]string{{"c 3 any", "c 4 any", "c 5 turn.finished"}, {"c 5 turn.finished"}, nil})

		tb.Must(database.QueuePing(ctx, "ends"))(t)
		tb.Must(database.DeleteChat(ctx, tb.Must(database.Chat(ctx, "c"))(t)))(t)
		tb.Equal(t, "without the chat", [][]string{logOf("all"), logOf("ends")}, [][]string{nil, {" 0 ping"}})
		tb.Equal(t, "deleting another tenant's", fault.Code(database.DeleteWebhook(ctx, "other")), "webhook_not_found")
		tb.Check(t, database.DeleteWebhook(ctx, "ends"))
		tb.Equal(t, "without the webhook", logOf("ends"), nil)
	})
}

func TestDeletingAWebhookFailsNoEvent(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		c := newChat("c")
		tb.Check(t, database.CreateChat(ctx, c, db.Snapshot{}))
		for round := range int64(20) {
			tb.Check(t, database.CreateWebhook(ctx, db.Webhook{ID: "brief", Events: []string{"any"}}))
			var deleting sync.WaitGroup
			deleting.Go(func() { tb.Equal(t, "the deletion", database.DeleteWebhook(ctx, "brief"), nil) })
			for i := range int64(5) {
				tb.Equal(t, "the write", database.Append(ctx, c.Key, events(1, 5*round+i+1)), nil)
			}
			deleting.Wait()
		}
	})
}

func TestTheLogOfDeliveriesIsBounded(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		c := newChat("c")
		tb.Check(t, database.CreateChat(ctx, c, db.Snapshot{}))
		tb.Check(t, database.CreateWebhook(ctx, db.Webhook{ID: "hook", Events: []string{"any"}}))
		oldest := tb.Must(database.QueuePing(ctx, "hook"))(t)
		var batch []db.Event
		for seq := range int64(1010) {
			batch = append(batch, events(1, seq+1)...)
		}
		tb.Check(t, database.Append(ctx, c.Key, batch))
		oldest.Due = db.Now().Add(time.Hour)
		tb.Check(t, database.RecordAttempt(ctx, oldest))
		tb.Check(t, database.GiveUpDeliveries(ctx, "hook", db.Now().Add(time.Minute), "late"))
		tb.Check(t, database.RecordAttempt(ctx, tb.Must(database.Deliveries(ctx, "hook", "", 1))(t)[0]))
		log := tb.Must(database.Deliveries(ctx, "hook", "", 2000))(t)
		tb.Equal(t, "what is kept", []any{len(log), log[999].Seq, log[1000]}, []any{1001, int64(11), oldest})
	})
}

func TestAClaimEndsWithItsNode(t *testing.T) {
	url := tb.SharedPostgres(t).NewDatabase(t)
	join := func() (*db.DB, *db.Lease) {
		database := tb.Must(db.OpenPostgres(t.Context(), url))(t)
		t.Cleanup(func() { _ = database.Close() })
		return database, tb.Must(database.Join(t.Context(), "node", time.Minute))(t)
	}
	a, leaseA := join()
	b, leaseB := join()
	ctx := furnish(t, a)
	defer leaseB.Close(ctx)
	tb.Check(t, a.CreateWebhook(ctx, db.Webhook{ID: "hook"}))
	d := tb.Must(a.QueuePing(ctx, "hook"))(t)
	dueForB := func() int { return len(tb.Must(b.DueDeliveries(ctx, "hook", db.Now(), leaseB.Fence, 9))(t)) }
	claimByB := func() bool { return tb.Must(b.ClaimDelivery(ctx, d, leaseB.Fence))(t) }

	tb.Equal(t, "the first claim", tb.Must(a.ClaimDelivery(ctx, d, leaseA.Fence))(t), true)
	tb.Equal(t, "while it lasts", []any{dueForB(), claimByB()}, []any{0, false})
	tb.Check(t, leaseA.Close(ctx))
	tb.Equal(t, "once its node is gone", []any{dueForB(), claimByB()}, []any{1, true})
	tried := d
	tried.Attempts++
	tb.Equal(t, "a record by that node", fault.Code(a.RecordAttempt(ctx, tried)), "node_fenced")
	tb.Check(t, b.RecordAttempt(ctx, tried))
	tb.Equal(t, "a claim of an attempt that has been made", claimByB(), false)
}
