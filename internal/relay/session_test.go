package relay_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/relay"
	tb "github.com/berth/berth/internal/testbed"
)

func TestSessionLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sessions relay.Sessions
		chat := relay.Chat{ID: "a", Key: "1"}
		session := sessions.Of(chat)
		opensAfter := func(d time.Duration) bool {
			time.Sleep(d)
			_, err := sessions.Open(session.Pair)
			return !errors.Is(err, relay.ErrUnauthorized)
		}
		for range 3 {
			tb.Equal(t, "each use renews it", opensAfter(9*time.Minute), true)
		}
		release := session.Hold()
		tb.Equal(t, "while a run holds it", opensAfter(time.Hour), true)
		release()
		tb.Equal(t, "left alone", opensAfter(11*time.Minute), false)
		tb.Equal(t, "the chat gets another", sessions.Of(chat).Pair != session.Pair, true)
	})
}

func TestTenantsMayChooseOneID(t *testing.T) {
	var sessions relay.Sessions
	for _, tenant := range []string{"a", "b"} {
		if _, err := sessions.Adopt(relay.Pair{SessionID: "same", Token: tenant}, relay.Chat{Tenant: tenant}); err != nil {
			t.Fatal(err)
		}
	}
	if session, err := sessions.Open(relay.Pair{SessionID: "same", Token: "a"}); err != nil || session.Chat().Tenant != "a" {
		t.Errorf("a's pair opens %+v: %v", session, err)
	}
	if _, err := sessions.Adopt(relay.Pair{SessionID: "same", Token: "a"}, relay.Chat{Tenant: "c"}); err == nil {
		t.Error("another tenant has taken a's session")
	}
}
