package model

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"time"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// firstRetries is how many retries follow the provider's advice alone. Later ones also back off.
	firstRetries = 4
	// maxReset bounds the wait for a rate limit's reset. The reset is when the limit is fully replenished, and a request may fit long before.
	maxReset = time.Minute
)

// advice is a provider's hint on when to retry.
type advice struct {
	wait  time.Duration
	given bool
	// binding says that an earlier try is sure to fail.
	binding bool
}

var (
	retryInfo = regexp.MustCompile(`"retryDelay": ?"([\d.]+s)"`)
	retryText = regexp.MustCompile(`(?:try again|retry) in ((?:[\d.]+(?:h|ms|m|s))+)`)
)

// readAdvice reads an error's headers, which may be nil, and its body.
func readAdvice(status int, header http.Header, body string) advice {
	waits := []string{header.Get("Retry-After-Ms") + "ms", header.Get("Retry-After") + "s"}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		waits = append(waits, max(time.Until(at), 0).String())
	}
	if match := retryInfo.FindStringSubmatch(body); match != nil {
		waits = append(waits, match[1]+"1s") // Google cuts off the fraction of a second.
	}
	if match := retryText.FindStringSubmatch(body); match != nil {
		waits = append(waits, match[1])
	}
	for _, text := range waits {
		if wait, err := time.ParseDuration(text); err == nil && wait >= 0 {
			return advice{wait: wait, given: true, binding: true}
		}
	}
	if status != http.StatusTooManyRequests { // Every reply has the headers of the rate limits.
		return advice{}
	}
	wait := min(untilReset(header), maxReset)
	return advice{wait: wait, given: wait > 0}
}

// untilReset returns how long it is until the rate limits that are used up are
// reset; or all of them, if a request was only too large for what is left.
//
// OpenAI's X-Ratelimit-Reset-Tokens is a duration, and Anthropic's
// Anthropic-Ratelimit-Tokens-Reset a time. Each has a twin with Remaining for Reset.
func untilReset(header http.Header) time.Duration {
	var usedUp, all time.Duration
	for name := range header {
		if !strings.Contains(name, "Ratelimit-") || !strings.Contains(name, "-Reset") {
			continue
		}
		wait, _ := time.ParseDuration(header.Get(name))
		if at, err := time.Parse(time.RFC3339, header.Get(name)); err == nil {
			wait = time.Until(at)
		}
		if all = max(all, wait); header.Get(strings.Replace(name, "-Reset", "-Remaining", 1)) == "0" {
			usedUp = max(usedUp, wait)
		}
	}
	return cmp.Or(usedUp, all)
}

// delay returns how long to wait before a retry, of which the first is 1. The
// jitter keeps the chats that one limit has stopped from coming back together.
func (a advice) delay(retry int) time.Duration {
	backoff := min(firstBackoff<<min(retry-1, 10), maxBackoff)
	backoff += rand.N(backoff / 4)
	advised := a.wait + rand.N(min(a.wait, maxReset)/10+1)
	if a.given && retry <= firstRetries {
		return advised
	}
	return max(advised, backoff)
}

// retry repeats attempt until it succeeds, and returns nil; or until retrying would not help, and returns the last refusal.
func (c *call) retry(ctx context.Context, attempt func() *refusal) *refusal {
	var deadline time.Time
	for retry := 1; ; retry++ {
		refused := attempt()
		if refused == nil || ctx.Err() != nil || !refused.temporary || c.auxiliary {
			return refused
		}
		if retry == 1 {
			deadline = time.Now().Add(c.retryTime())
		}
		switch left := time.Until(deadline); {
		case left <= 0:
			return refused
		case refused.advice.binding && refused.advice.wait > left:
			refused.what += fmt.Sprint(", and asks for a wait of ", refused.advice.wait.Round(time.Second))
			return refused
		case retry > firstRetries && !c.to.reached.Load(): // A provider that has never answered more likely has a wrong URL than an outage.
			return refused
		}
		delay := min(refused.advice.delay(retry), time.Until(deadline))
		c.Notice(fmt.Sprintf("%s Retry %d in %s.", refused.err(c.to.Provider), retry, delay.Round(100*time.Millisecond)))
		if !c.wait(ctx, delay) {
			return refused
		}
	}
}

// wait sleeps, and reports progress meanwhile so that the turn does not look stalled. It returns false if ctx ends first.
func (c *call) wait(ctx context.Context, delay time.Duration) bool {
	over, tick := time.After(delay), time.Tick(time.Second/2)
	for {
		select {
		case <-tick:
			c.Progress()
		case <-over:
			return true
		case <-ctx.Done():
			return false
		}
	}
}
