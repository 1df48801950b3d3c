package webhook

import (
	"testing"

	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

func TestLargeEventsWaitOnlyForTheirTenants(t *testing.T) {
	of := func(tenant, id string, size int64) attempt {
		return attempt{db.Webhook{ID: id, Tenant: tenant}, db.Delivery{ID: id, Size: size}}
	}
	s, huge, large := newSlots(), of("a", "huge", 2*tenantBytes), of("a", "large", largeEvent+1)
	tb.Equal(t, "taken", []bool{s.take(huge), s.take(large), s.take(of("a", "small", largeEvent)), s.take(of("b", "other", tenantBytes))}, []bool{true, false, true, true})
	s.release(huge)
	tb.Equal(t, "taken later", s.take(large), true)
}
