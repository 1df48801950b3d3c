package call_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/base/fault"
	tb "github.com/berth/berth/internal/testbed"
)

// claim asserts what a client gets and how long it waits for it, and returns the claim with a function that hangs up.
func claim(t *testing.T, claims *call.Claims, client, messageID, names, want string, wait time.Duration) (*call.Claim, func()) {
	t.Helper()
	ctx, hangUp := context.WithCancel(t.Context())
	start := time.Now()
	got := tb.Must(claims.Claim(ctx, client, messageID, strings.Fields(names)))(t)
	tb.Equal(t, client+"'s names", strings.Join(got.Names, " "), want)
	tb.Equal(t, client+"'s wait", time.Since(start), wait)
	return got, hangUp
}

func ended(c *call.Claim) bool {
	select {
	case <-c.Done():
		return true
	default:
		return false
	}
}

func TestCallsGoToTheSenderUntilItHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		claims := call.NewClaims("m")
		asked := make(chan *call.Claim)
		go func() {
			c, _ := claims.Claim(t.Context(), "other", "older", []string{"form"})
			asked <- c
		}()
		time.Sleep(call.Grace / 2)
		_, closeTab := claim(t, claims, "sender", "m", "form add", "add form", 0)
		closeTab()
		tb.Equal(t, "a client that asked first, though the sender is reloading", len((<-asked).Names), 0)
		_, closeTab = claim(t, claims, "sender", "m", "form add", "add form", 0)

		refused, _ := claim(t, claims, "other", "", "form", "", 0)
		tb.Equal(t, "an empty claim has ended", ended(refused), true)
		partial, _ := claim(t, claims, "other", "", "form approval", "approval", call.Grace)

		closeTab()
		_, closeTab = claim(t, claims, "reloaded", "m", "form", "form", 0)
		closeTab()
		whole, cut := claim(t, claims, "other", "", "form", "approval form", call.Grace)
		tb.Equal(t, "the claim that was replaced, and the new one", []bool{ended(partial), ended(whole)}, []bool{true, false})
		claim(t, claims, "late", "m", "form", "", 0)
		cut()
		last, _ := claim(t, claims, "other", "", "form", "form", 0)

		claims.Close()
		tb.Equal(t, "a claim at the turn's end", ended(last), true)
		_, err := claims.Claim(t.Context(), "other", "", []string{"form"})
		tb.Equal(t, "a claim after it", errors.Is(err, call.ErrClosed), true)
	})
}

func TestWithNoKnownSenderTheFirstClientHasTheCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		claims := call.NewClaims("")
		_, closeTab := claim(t, claims, "one", "", "form", "form", 0)
		claim(t, claims, "two", "", "form", "", 0)
		closeTab()
		claim(t, claims, "two", "", "form", "form", call.Grace)
	})
}

func TestClaimsHaveALimitOfNames(t *testing.T) {
	claims := call.NewClaims("m")
	var names []string
	for i := range call.MaxNames {
		names = append(names, fmt.Sprint(i))
	}
	tb.Must(claims.Claim(t.Context(), "one", "m", names))(t)
	tb.Must(claims.Claim(t.Context(), "one", "m", names))(t)
	_, err := claims.Claim(t.Context(), "one", "m", []string{"more"})
	tb.Equal(t, "one more", fault.Code(err), "invalid_request")
}
