package model

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAdvice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(d time.Duration) []string { return []string{time.Now().Add(d).UTC().Format(time.RFC3339)} }
		binding := func(d time.Duration) advice { return advice{wait: d, given: true, binding: true} }
		for _, c := range []struct {
			status int
			header http.Header
			body   string
			want   advice
		}{
			{429, http.Header{"Retry-After-Ms": {"41900"}, "Retry-After": {"42"}}, "", binding(41900 * time.Millisecond)},
			{429, http.Header{"Retry-After": {"7.5"}, "X-Ratelimit-Reset-Tokens": {"40s"}}, "", binding(7500 * time.Millisecond)},
			{503, http.Header{"Retry-After": {"Sun, 06 Nov 1994 08:49:37 GMT"}}, "", binding(0)},
			{429, nil, `{"error":{"details":[{"links":[]},{"retryDelay": "53s"}]}}`, binding(54 * time.Second)},
			{429, nil, `{"message":"Limit 30000, Used 29000. Please try again in 1m11.5s. Visit"}`, binding(71500 * time.Millisecond)},
			{429, nil, `{"message":"Please try again in 820ms."}`, binding(820 * time.Millisecond)},
			{429, http.Header{
				"X-Ratelimit-Remaining-Requests": {"0"}, "X-Ratelimit-Reset-Requests": {"12s"},
				"X-Ratelimit-Remaining-Tokens": {"900"}, "X-Ratelimit-Reset-Tokens": {"50s"},
			}, "", advice{wait: 12 * time.Second, given: true}},
			{429, http.Header{
				"Anthropic-Ratelimit-Requests-Remaining": {"3"}, "Anthropic-Ratelimit-Requests-Reset": in(5 * time.Second),
				"Anthropic-Ratelimit-Input-Tokens-Remaining": {"1000"}, "Anthropic-Ratelimit-Input-Tokens-Reset": in(35 * time.Second),
			}, "", advice{wait: 35 * time.Second, given: true}},
			{429, http.Header{"X-Ratelimit-Reset-Tokens": {"6m0s"}}, "", advice{wait: time.Minute, given: true}},
			{429, http.Header{"Anthropic-Ratelimit-Tokens-Reset": in(-time.Minute), "Retry-After": {"-1"}}, "", advice{}},
			{500, http.Header{"X-Ratelimit-Reset-Tokens": {"40s"}}, "", advice{}},
		} {
			if got := readAdvice(c.status, c.header, c.body); got != c.want {
				t.Errorf("%v %s: got %+v, want %+v", c.header, c.body, got, c.want)
			}
		}
	})
}

// An outage is what a call met, and how it fared.
type outage struct {
	length  time.Duration
	advice  advice
	unknown bool // The provider has never answered.

	took, silence  time.Duration // silence is the longest that the turn heard nothing
	tries, notices int
	refused        *refusal
}

func (o outage) ride(ctx context.Context) outage {
	client, began := NewClient(AllAt("", "")), time.Now()
	client.upstreams[OpenAI.ID].reached.Store(!o.unknown)
	heard := began
	progress := func() { o.silence, heard = max(o.silence, time.Since(heard)), time.Now() }
	grant := Grant{API: OpenAI, RetryTime: 3 * time.Minute, Notice: func(string) { o.notices++ }, Progress: progress}
	c := &call{Proxy: client.NewProxy(grant, nil, nil), request: new(request), to: client.upstreams[OpenAI.ID], last: true}
	o.refused = c.retry(ctx, func() *refusal {
		if o.tries++; time.Since(began) >= o.length {
			return nil
		}
		return &refusal{code: codeRateLimited, temporary: true, advice: o.advice}
	})
	progress()
	o.took = time.Since(began)
	return o
}

func TestRidingOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, a := range []advice{{}, {given: true, binding: true}, {wait: time.Second, given: true, binding: true}} {
			o := outage{length: 2 * time.Minute, advice: a}.ride(t.Context())
			if o.refused != nil || o.took > o.length+40*time.Second || o.tries > 12 || o.notices != o.tries-1 || o.silence > time.Second {
				t.Errorf("two minutes: %+v", o)
			}
		}
		first := outage{length: 90 * time.Second, advice: advice{wait: 90 * time.Second, given: true, binding: true}}
		if o := first.ride(t.Context()); o.refused != nil || o.tries != 2 || o.took == first.ride(t.Context()).took {
			t.Errorf("a wait that is asked for, with jitter: %+v", o)
		}
		if o := (outage{length: time.Hour}).ride(t.Context()); o.refused == nil || o.took != 3*time.Minute {
			t.Errorf("an hour: %+v", o)
		}
		o := outage{length: time.Hour, advice: advice{wait: time.Hour, given: true, binding: true}}.ride(t.Context())
		if o.took != 0 || !strings.Contains(o.refused.what, "a wait of 1h0m0s") {
			t.Errorf("a wait of an hour: %+v", o)
		}
		if o := (outage{length: time.Hour, unknown: true}).ride(t.Context()); o.tries != 5 {
			t.Errorf("a provider that has never answered: %+v", o)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
		defer cancel()
		if o := (outage{length: time.Hour}).ride(ctx); o.took != 50*time.Second {
			t.Errorf("a cancel: %+v", o)
		}
	})
}
