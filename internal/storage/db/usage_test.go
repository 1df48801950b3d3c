package db_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func TestAModelCallCountsOnce(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		c := newChat("c")
		tb.Check(t, database.CreateChat(ctx, c, db.Snapshot{}))
		turn := db.Turn{ChatKey: c.Key, Number: 1}
		spend := db.Spend{Calls: 1, Input: 2, Output: 3, CacheRead: 4, CacheWrite: 5, Reasoning: 6, EstimatedCalls: 7, PricedCalls: 8, PricedTokens: 9, Cost: 9_000_000_000_000_001}
		running := db.ModelCall{ID: "mc", ChatKey: c.Key, Turn: 1, Spender: db.Spender{Chat: "c", User: "ann"}, Status: db.Running, Began: db.Now(), Spend: db.Spend{Input: 1000}}
		ended := running
		ended.Status, ended.Model, ended.HTTPStatus, ended.FirstByte, ended.Took, ended.Spend = "completed", "m", 200, time.Microsecond, time.Hour, spend

		tb.Check(t, database.PutModelCall(ctx, running))
		tb.Equal(t, "the running", tb.Must(database.RunningModelCalls(ctx, turn))(t), []db.ModelCall{running})
		tb.Equal(t, "the turn's sum meanwhile", tb.Must(database.TurnSpend(ctx, turn))(t), db.Spend{})
		for _, call := range []db.ModelCall{ended, ended, running} {
			tb.Check(t, database.PutModelCall(ctx, call))
		}
		stored := tb.Must(database.Chat(ctx, "c"))(t)
		tb.Equal(t, "the chat's sum", stored.Spend, spend)
		tb.Equal(t, "the totals", tb.Must(database.Totals(ctx, c.Key, "ann"))(t), db.Totals{
			ChatTokens: 5, DayTokens: 5, Chat: spend.Cost, Day: spend.Cost, Month: spend.Cost, UserDay: spend.Cost, UserMonth: spend.Cost,
		})

		tb.Equal(t, "deleted", tb.Must(database.DeleteChat(ctx, stored))(t), true)
		tb.Equal(t, "the calls", tb.Must(database.ModelCalls(ctx, turn, 9))(t), []db.ModelCall{ended})
		tb.Equal(t, "the turn's sum", tb.Must(database.TurnSpend(ctx, turn))(t), spend)
		for _, by := range []string{"day", "user"} {
			tb.Equal(t, "by "+by, tb.Must(database.Usages(ctx, db.UsageQuery{From: "0", To: "9", GroupBy: []string{by}}))(t)[0].Spend, spend)
		}
	})
}

func TestTotalsAreOfThisDayAndMonth(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		c, now := newChat("c"), db.Now()
		tb.Check(t, database.CreateChat(ctx, c, db.Snapshot{}))
		add := func(ctx context.Context, day, user string, cost db.Cost) {
			tb.Check(t, database.AddUsage(ctx, db.Usage{UsageKey: db.UsageKey{Day: day, Spender: db.Spender{User: user}}, Spend: db.Spend{Cost: cost}}))
		}
		otherDay := now.Format("2006-01-") + map[bool]string{true: "02", false: "01"}[now.Day() == 1]
		add(ctx, db.Day(now), "ann", 1)
		add(ctx, db.Day(now), "", 10)
		add(ctx, otherDay, "ann", 100)
		add(ctx, db.Day(now.AddDate(0, 0, -now.Day())), "ann", 1000)
		add(tenant.With(ctx, tenant.Operator), db.Day(now), "ann", 10000)
		tb.Equal(t, "with a user", tb.Must(database.Totals(ctx, c.Key, "ann"))(t), db.Totals{Day: 11, Month: 111, UserDay: 1, UserMonth: 101})
		tb.Equal(t, "with none", tb.Must(database.Totals(ctx, c.Key, ""))(t), db.Totals{Day: 11, Month: 111})
	})
}

func TestUsageInGroups(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		add := func(ctx context.Context, day, chat, user, model string, tokens int64) {
			u := db.Usage{UsageKey: db.UsageKey{Day: day, Spender: db.Spender{Chat: chat, User: user}, Model: model}, Spend: db.Spend{Calls: min(tokens, 1), Input: tokens}}
			tb.Check(t, database.AddUsage(ctx, u))
		}
		add(ctx, "1", "x", "ann", "big", 1)
		add(ctx, "1", "y", "bob", "big", 10)
		add(ctx, "2", "x", "ann", "small", 100)
		add(ctx, "3", "x", "ann", "", 0)
		add(tenant.With(ctx, tenant.Operator), "2", "x", "ann", "big", 1000)
		for want, q := range map[string]db.UsageQuery{
			"1 a 11, 2 a 100, 2 default 1000, 3 a 0":  {GroupBy: []string{"day"}},
			"a big 11, a small 100, default big 1000": {GroupBy: []string{"model"}},
			"a x ann 101, a y bob 10":                 {GroupBy: []string{"user", "chat"}, Only: db.UsageKey{Tenant: "a"}},
			"a 101, default 1000":                     {Only: db.UsageKey{Spender: db.Spender{User: "ann"}}},
			"a x 1, a y 10":                           {GroupBy: []string{"chat"}, Only: db.UsageKey{Tenant: "a", Model: "big"}},
		} {
			for _, q.Limit = range []int{1, 100} {
				var got []string
				for q.From, q.To, q.After = "1", "3", nil; ; {
					rows := tb.Must(database.Usages(ctx, q))(t)
					for _, u := range rows {
						got, q.After = append(got, strings.Join(strings.Fields(fmt.Sprintln(u.Day, u.Tenant, u.Chat, u.User, u.Model, u.Input)), " ")), &u.UsageKey
					}
					if len(rows) < q.Limit {
						break
					}
				}
				tb.Equal(t, fmt.Sprint("in pages of ", q.Limit), strings.Join(got, ", "), want)
			}
		}
	})
}
