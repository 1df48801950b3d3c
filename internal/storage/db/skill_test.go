package db_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func TestASkillIsStoredWhileAChatKeepsIt(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, database *db.DB) {
		stored := func(ctx context.Context, digest string) (files string) {
			if err := database.ReadSkill(ctx, digest, &files); !fault.NotFound.Is(err) {
				tb.Check(t, err)
			}
			return files
		}
		first, second := newChat("first"), newChat("second")
		first.Skills, second.Skills = db.Skills{"a": "of a", "b": "of b"}, db.Skills{"a": nil}
		tb.Check(t, database.CreateChat(ctx, first, db.Snapshot{}))
		tb.Check(t, database.CreateChat(ctx, second, db.Snapshot{}))
		tb.Equal(t, "for another tenant", stored(tenant.With(ctx, "other"), "a"), "")

		first.Skills = nil
		tb.Check(t, database.UpdateChat(ctx, *first))
		tb.Equal(t, "after an update of other things", stored(ctx, "b"), "of b")
		first.Skills = db.Skills{}
		tb.Check(t, database.UpdateChat(ctx, *first))
		tb.Equal(t, "after one chat has let go", stored(ctx, "a")+stored(ctx, "b"), "of a")
		tb.Equal(t, "deleted", tb.Must(database.DeleteChat(ctx, tb.Must(database.Chat(ctx, "second"))(t)))(t), true)
		tb.Equal(t, "after the last has gone", stored(ctx, "a"), "")

		var group sync.WaitGroup
		for i := range 4 {
			group.Go(func() {
				for round := range 10 {
					c := newChat(fmt.Sprint(i, "-", round))
					c.Skills = db.Skills{"shared": "of all"}
					if err := database.CreateChat(ctx, c, db.Snapshot{}); err != nil || stored(ctx, "shared") != "of all" {
						t.Errorf("a chat that is made as another goes lacks its skill: %v", err)
					}
					c.UpdatedAt = c.CreatedAt
					if deleted, err := database.DeleteChat(ctx, *c); !deleted {
						t.Errorf("it is not deleted: %v", err)
					}
				}
			})
		}
		group.Wait()
	})
}
