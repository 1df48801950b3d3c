package account

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

// burstSeconds is how many seconds' worth of requests may come at once.
const burstSeconds = 10

// CheckRate counts a request against the rate limit of the tenant of ctx. If chatKey is set, the chat's limit is
// checked first, so that one end user cannot use up the tenant's.
func (s *Service) CheckRate(ctx context.Context, chatKey string) error {
	if chatKey != "" && !s.rates.allow("chat "+chatKey, s.cfg.ChatRate) {
		return fault.Busy.New("rate_limit", "This chat is over its limit of %d requests a second.", s.cfg.ChatRate)
	}
	limits, err := s.Limits(ctx)
	if err == nil && !s.rates.allow("tenant "+tenant.Of(ctx), limits.Rate) {
		return fault.Busy.New("rate_limit", "This tenant is over its limit of %d requests a second.", limits.Rate)
	}
	return err
}

// CheckPreviewRate is CheckRate for the previews of a chat or a plain sandbox. Its limit is higher, since one page can make thousands of requests.
func (s *Service) CheckPreviewRate(holder string) error {
	if limit := 10 * s.cfg.ChatRate; !s.rates.allow("preview "+holder, limit) {
		return fault.Busy.New("rate_limit", "This sandbox's previews are over their limit of %d requests a second.", limit)
	}
	return nil
}

// rates holds a token bucket for each name that has been in recent use.
type rates struct {
	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	swept   time.Time
}

func (r *rates) allow(name string, perSecond int64) bool {
	if perSecond == 0 {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buckets == nil {
		r.buckets = make(map[string]*rate.Limiter)
	}
	if time.Since(r.swept) > time.Minute {
		r.swept = time.Now()
		maps.DeleteFunc(r.buckets, func(_ string, b *rate.Limiter) bool { return b.Tokens() >= float64(b.Burst()) })
	}
	if b := r.buckets[name]; b == nil || b.Limit() != rate.Limit(perSecond) {
		r.buckets[name] = rate.NewLimiter(rate.Limit(perSecond), int(perSecond*burstSeconds))
	}
	return r.buckets[name].Allow()
}
