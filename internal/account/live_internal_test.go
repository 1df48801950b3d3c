package account

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
)

func TestLiveTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // It begins at midnight.
		database, err := db.Open(t.Context(), t.TempDir()+"/db")
		if err != nil {
			t.Fatal(err)
		}
		defer database.Close()
		report := func() (text string) {
			rows, err := database.Usages(t.Context(), db.UsageQuery{From: "0", To: "9", GroupBy: []string{"day", "chat"}})
			for _, u := range rows {
				text += fmt.Sprintf("%s %s %d; ", u.Day[8:], u.Chat, u.LiveMs)
			}
			return fmt.Sprint(text, err)
		}
		time.Sleep(24*time.Hour - 90*time.Second)
		live := New(Config{DB: database}).Live
		live.Start(t.Context(), func(_ context.Context, sandboxID string) (*db.Spender, error) {
			return map[string]*db.Spender{"long": {Chat: "kept"}}[sandboxID], nil
		})
		set := func(id string, isLive bool, then time.Duration) {
			live.Set(id, tenant.Operator, isLive)
			time.Sleep(then)
		}
		set("long", true, 0)
		set("brief", true, time.Second)
		set("brief", false, 10*time.Second)
		set("brief", true, 2*time.Second)
		live.Assign("brief", db.Spender{Chat: "deleted"})
		set("brief", false, 50*time.Second)
		if got, want := report(), "01 deleted 3000; 01 kept 60000; <nil>"; got != want {
			t.Errorf("after a minute: got %s, want %s", got, want)
		}
		set("long", true, 37*time.Second)
		live.Close()
		if got, want := report(), "01 deleted 3000; 01 kept 90000; 02 kept 10000; <nil>"; got != want {
			t.Errorf("at the end: got %s, want %s", got, want)
		}
	})
}
