package cloud

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	tokenTimeout = 15 * time.Second
	// renewEarly is how long before its end a token is renewed. A metadata service has a new one by then.
	renewEarly = 3 * time.Minute
	// clockSlack is how long before its end a token is no longer sent.
	clockSlack = 20 * time.Second
)

// A source is a cloud's chain of credentials, as a tenant hears of it.
type source struct {
	cloud, advice string
	worked        atomic.Bool // It has given credentials before.
}

// failed logs why there are no credentials, which may name the account, and returns what the tenant is told.
// status is that of the source's answer, if there was one. An outage is retried, and may lead to a fallback.
func (s *source) failed(c *call, err error, status int) *failure {
	if c.Context().Err() == nil {
		slog.Warn("no credentials for a model call", "cloud", s.cloud, "error", err)
	}
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == 0 && s.worked.Load() {
		return &failure{status: http.StatusServiceUnavailable, message: "the server cannot get credentials for " + s.cloud + " at the moment. Its log has the cause"}
	}
	return &failure{status: http.StatusUnauthorized, message: fmt.Sprintf("the server has no credentials for %s: %s. Its log has the cause", s.cloud, s.advice)}
}

// A token is an OAuth access token.
type token struct {
	value   string
	expires time.Time
	header  http.Header // what must go with it
}

// tokens caches and renews the tokens of Google's or Azure's chain.
type tokens struct {
	source
	fetch    func(context.Context) (*token, error)
	statusOf func(error) int // of the answer behind one of fetch's errors, or 0

	current atomic.Pointer[token]
	flight  singleflight.Group
}

var errSlowChain = errors.New("no token came within " + tokenTimeout.String())

func (t *tokens) authorize(c *call) (forget func(), _ *failure) {
	got, err := t.get(c.Context())
	if err != nil {
		return nil, t.failed(c, err, t.statusOf(err))
	}
	c.secrets = append(c.secrets, got.value)
	c.Header.Set("Authorization", "Bearer "+got.value)
	for name, values := range got.header {
		if c.secrets = append(c.secrets, values...); c.Header.Get(name) == "" {
			c.Header[name] = values
		}
	}
	return func() { t.current.CompareAndSwap(got, nil) }, nil
}

// get waits for a new token only if the last is of no more use. All calls share one renewal, which ends by its own time limit.
func (t *tokens) get(ctx context.Context) (*token, error) {
	last := t.current.Load()
	if last != nil && time.Until(last.expires) > renewEarly {
		return last, nil
	}
	renewal := t.flight.DoChan("", t.renew)
	if last != nil && time.Until(last.expires) > clockSlack {
		return last, nil
	}
	select {
	case result := <-renewal:
		return result.Val.(*token), result.Err
	case <-time.After(tokenTimeout): // Not every link of a chain heeds its context.
		return nil, errSlowChain
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *tokens) renew() (any, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), tokenTimeout, errSlowChain)
	defer cancel()
	got, err := t.fetch(ctx)
	if err == nil {
		t.worked.Store(true)
		t.current.Store(got)
	}
	return got, err
}
