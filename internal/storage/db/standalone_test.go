package db_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func plain(id, name string, made time.Time) db.Standalone {
	return db.Standalone{ID: id, Name: name, Tenant: "a", SnapshotID: "snap", Tags: map[string]string{}, CreatedAt: made, StartedAt: made, Session: 1, Timeout: time.Hour}
}

func TestPlainTimeouts(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		for id, unfinished := range map[string]bool{"running": true, "stopped": false} {
			p := plain(id, id, db.Now().Add(-48*time.Hour))
			p.Session, p.StartedAt, p.UpdatedAt, p.Timeout = 2, db.Now().Add(-time.Minute), db.Now(), time.Hour+time.Millisecond
			if !unfinished {
				p.StoppedAt = db.Now()
			}
			tb.Check(t, database.SaveStandalone(ctx, p))
			tb.Equal(t, "its record", tb.Must(database.Standalone(ctx, p.ID))(t), p)
			tb.Equal(t, "unfinished", slices.Contains(tb.Must(database.Unfinished(ctx))(t), p.ID), unfinished)
		}
	})
}

func TestPlainLists(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		began := db.Now().Add(-time.Hour)
		for i, name := range []string{"é%b", "éab", "ca", "cb", "Éa"} {
			p := plain("id"+name, name, began.Add(time.Duration(i/2)*time.Second)) // Pairs share a time.
			if p.Tags = map[string]string{"odd": []string{"no", "yes"}[i%2], "all": ""}; name == "éab" {
				p.StoppedAt = db.Now()
			}
			tb.Check(t, database.SaveStandalone(ctx, p))
		}
		tb.Equal(t, "a taken name", fault.Code(database.SaveStandalone(ctx, plain("other", "ca", began))), "sandbox_exists")
		names := func(f db.StandaloneFilter, ascending bool) (names []string) {
			for page := (db.Page{Limit: 1, Ascending: ascending}); ; {
				list, next, err := database.Standalones(ctx, f, page)
				tb.Check(t, err)
				for _, p := range list {
					names = append(names, p.Name)
				}
				if page.Cursor = next; next == "" {
					return names
				}
			}
		}
		tb.Equal(t, "oldest first", names(db.StandaloneFilter{}, true), []string{"é%b", "éab", "ca", "cb", "Éa"})
		tb.Equal(t, "newest first", names(db.StandaloneFilter{Since: began}, false), []string{"Éa", "cb", "ca"})
		tb.Equal(t, "by name", names(db.StandaloneFilter{Order: db.ByName, NamePrefix: "c"}, false), []string{"cb", "ca"})
		tb.Equal(t, "by the last change of state", names(db.StandaloneFilter{Order: db.ByStatusChange}, false)[0], "éab")
		tb.Equal(t, "a prefix is text", names(db.StandaloneFilter{NamePrefix: "é%"}, true), []string{"é%b"})
		tb.Equal(t, "by tags and state", names(db.StandaloneFilter{Tags: map[string]string{"odd": "yes", "all": ""}, Stopped: new(false)}, true), []string{"cb"})
		_, _, err := database.Standalones(ctx, db.StandaloneFilter{}, db.Page{Limit: 1, Cursor: "x"})
		tb.Equal(t, "a made-up cursor", fault.Invalid.Is(err), true)
	})
}

func TestPlainHistory(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		p := plain("box", "box", db.Now().Add(-time.Hour))
		p.Persistent, p.Kept, p.StoppedAt = true, true, p.StartedAt
		for i, id := range []string{"first", "second", "third"} {
			ended := db.Session{Number: p.Session, StartedAt: p.StartedAt, Record: id}
			snap := db.Snapshot{ID: id, Kind: db.Built, SandboxID: p.ID, Checkpoint: "c", ParentID: p.CurrentSnapshotID, CreatedAt: p.StartedAt}
			p.CurrentSnapshotID = id
			tb.Check(t, database.SaveStandaloneWith(ctx, p, snap))
			p.Session, p.StartedAt = i+2, p.StartedAt.Add(time.Second)
			tb.Check(t, database.ResumeStandalone(ctx, p, ended))
		}
		sessions, next, err := database.Sessions(ctx, "", db.Page{Limit: 2})
		tb.Check(t, err)
		rest, _, err := database.Sessions(ctx, p.ID, db.Page{Limit: 2, Cursor: next})
		tb.Check(t, err)
		var records []string
		for _, s := range append(sessions, rest...) {
			records = append(records, s.Record)
		}
		tb.Equal(t, "its sessions", records, []string{"", "third", "second", "first"})

		tb.Equal(t, "deleting the snapshot that it is stopped at", fault.Code(database.DeleteSnapshot(ctx, "third")), "snapshot_in_use")
		tb.Equal(t, "who is stopped there", tb.Must(database.StoppedAt(ctx, "third"))(t), []string{p.ID})
		tb.Check(t, database.DeleteSnapshot(ctx, "second"))
		children, _, err := database.SandboxSnapshots(ctx, db.SnapshotFilter{ParentID: "first"}, db.Page{Limit: 9})
		tb.Check(t, err)
		tb.Equal(t, "the deleted one's parent has its child", []any{len(children), children[0].ID}, []any{1, "third"})

		tb.Check(t, database.SetExpiries(ctx, "another", map[string]time.Time{"first": p.CreatedAt, "third": p.CreatedAt}))
		expired := tb.Must(database.ExpiredSnapshots(ctx))(t)
		tb.Equal(t, "another sandbox cannot expire its current one", []any{len(expired), expired[0].ID}, []any{1, "first"})

		tb.Check(t, database.ForgetStandalones(ctx, db.Now()))
		p = tb.Must(database.Standalone(ctx, p.ID))(t)
		p.Kept, p.CurrentSnapshotID = false, ""
		tb.Check(t, database.SaveStandalone(ctx, p))
		tb.Check(t, database.ForgetStandalones(ctx, db.Now()))
		_, err = database.Standalone(ctx, p.ID)
		tb.Equal(t, "with nothing to resume from, it is forgotten", fault.Code(err), "sandbox_not_found")
	})
}
