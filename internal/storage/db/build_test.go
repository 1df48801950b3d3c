package db_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func TestAVersionHasOneRunningBuild(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		create := func(id string, noCache bool) bool {
			return tb.Must(database.CreateBuild(ctx, db.Build{ID: id, Agent: "a", VersionKey: "key", NoCache: noCache}, 0))(t)
		}
		running := func(noCache bool) string { return tb.Must(database.RunningBuild(ctx, "key", noCache))(t) }
		tb.Equal(t, "created", []bool{create("first", false), create("second", false)}, []bool{true, false})
		tb.Equal(t, "the one to join", []string{running(false), running(true)}, []string{"first", ""})
		tb.Equal(t, "created with no cache", create("fresh", true), true)
		tb.Equal(t, "the one to join with no cache", running(true), "fresh")

		tb.Check(t, database.FailAbandonedBuilds(ctx, fault.Unavailable.New("gone", "It has gone.")))
		first := tb.Must(database.Build(ctx, "first"))(t)
		tb.Equal(t, "abandoned", fmt.Sprint(first.Status, " ", first.ErrorCode, " ", first.AtFault), "failed gone false")
		tb.Equal(t, "created afterwards", create("second", false), true)
	})
}

func TestOldBuildsAreDeleted(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		add := func(id, agent string, age time.Duration) {
			b := db.Build{ID: id, Agent: agent, Status: db.BuildCompleted, FinishedAt: db.Now().Add(-age)}
			tb.Must(database.CreateBuild(ctx, b, 0))(t)
			tb.Check(t, database.FinishBuild(ctx, b, []db.BuildLine{{Seq: 1, Kind: db.OutputLine, Text: "a\x00b"}}))
		}
		tb.Must(database.CreateBuild(ctx, db.Build{ID: "running"}, 0))(t)
		add("expired", "a", 31*24*time.Hour)
		add("named", "a", 29*24*time.Hour)
		for i := range 201 {
			add(fmt.Sprint(i), "", time.Duration(201-i)*time.Minute)
		}
		for id, want := range map[string]int{"expired": 0, "named": 1, "0": 0, "1": 1} {
			tb.Equal(t, "lines of "+id, len(tb.Must(database.BuildLines(ctx, id, 0))(t)), want)
		}
		list := tb.Must(database.Builds(ctx, db.BuildFilter{Limit: 500}))(t)
		tb.Equal(t, "what is left", fmt.Sprint(len(list), " ", list[0].ID, " ", list[len(list)-1].ID), "202 200 running")
		list = tb.Must(database.Builds(ctx, db.BuildFilter{Agent: "a", Status: db.BuildCompleted, Before: list[0].Position, Limit: 500}))(t)
		tb.Equal(t, "an agent's", len(list), 1)
	})
}
