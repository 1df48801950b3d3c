package webhook

import "github.com/berth/berth/internal/storage/db"

const (
	// webhookSlots is how many attempts a node makes at once for one webhook.
	webhookSlots = 8
	// Events over largeEvent bytes wait while their tenant has tenantBytes of such events under way.
	largeEvent  = 128 << 10
	tenantBytes = 64 << 20
)

// slots bounds the attempts under way. Tenants share no bound, so that a slow receiver cannot hold up another tenant.
type slots struct {
	taken      map[string]bool  // by delivery
	byWebhook  map[string]int64 // attempts
	largeBytes map[string]int64 // by tenant
}

func newSlots() slots {
	return slots{make(map[string]bool), make(map[string]int64), make(map[string]int64)}
}

func (s slots) empty() bool { return len(s.taken) == 0 }

func (s slots) full(w db.Webhook) bool { return s.byWebhook[w.ID] >= webhookSlots }

// take reports whether an attempt may begin. If so, it must be released.
func (s slots) take(a attempt) bool {
	if s.taken[a.delivery.ID] || s.full(a.webhook) || largeBytes(a) > 0 && s.largeBytes[a.webhook.Tenant] >= tenantBytes {
		return false
	}
	s.taken[a.delivery.ID] = true
	add(s.byWebhook, a.webhook.ID, 1)
	add(s.largeBytes, a.webhook.Tenant, largeBytes(a))
	return true
}

func (s slots) release(a attempt) {
	delete(s.taken, a.delivery.ID)
	add(s.byWebhook, a.webhook.ID, -1)
	add(s.largeBytes, a.webhook.Tenant, -largeBytes(a))
}

func largeBytes(a attempt) int64 {
	if a.delivery.Size > largeEvent {
		return a.delivery.Size
	}
	return 0
}

// add changes a count, and keeps none that is zero.
func add(counts map[string]int64, key string, n int64) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}
