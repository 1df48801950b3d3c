package session_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/agent/tools/session"
	tb "github.com/berth/berth/internal/testbed"
)

func TestSessionLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sessions session.Local
		chat := session.Chat{ID: "a", Key: "1"}
		opened := tb.Must(sessions.Of(t.Context(), chat))(t)
		opensAfter := func(d time.Duration) bool {
			time.Sleep(d)
			_, err := sessions.Open(t.Context(), opened.Pair)
			return !errors.Is(err, relay.ErrUnauthorized)
		}
		for range 3 {
			tb.Equal(t, "each use renews it", opensAfter(9*time.Minute), true)
		}
		release := opened.Pin()
		tb.Equal(t, "while a run holds it", opensAfter(time.Hour), true)
		release()
		tb.Equal(t, "left alone", opensAfter(11*time.Minute), false)
		tb.Equal(t, "the chat gets another", tb.Must(sessions.Of(t.Context(), chat))(t).Pair != opened.Pair, true)
	})
}

func TestTenantsMayChooseOneID(t *testing.T) {
	var sessions session.Local
	for _, tenant := range []string{"a", "b"} {
		if _, err := sessions.Adopt(t.Context(), relay.Pair{SessionID: "same", Token: tenant}, session.Chat{Tenant: tenant}); err != nil {
			t.Fatal(err)
		}
	}
	if opened, err := sessions.Open(t.Context(), relay.Pair{SessionID: "same", Token: "a"}); err != nil || opened.Chat().Tenant != "a" {
		t.Errorf("a's pair opens %+v: %v", opened, err)
	}
	if _, err := sessions.Adopt(t.Context(), relay.Pair{SessionID: "same", Token: "a"}, session.Chat{Tenant: "c"}); err == nil {
		t.Error("another tenant has taken a's session")
	}
}
