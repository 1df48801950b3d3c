package fleet

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	tb "github.com/berth/berth/internal/testbed"
)

// askAll asks for each of a list such as "a/ann b/", which names tenants and their users.
func (r *rig) askAll(parties string) (asked []*pending) {
	for party := range strings.FieldsSeq(parties) {
		owner, user, _ := strings.Cut(party, "/")
		asked = append(asked, r.askAs(owner, user))
	}
	return asked
}

func outcomes(asked []*pending) string {
	var list []string
	for _, p := range asked {
		list = append(list, p.outcome())
	}
	return strings.Join(list, " ")
}

func TestWhoseTurnItIs(t *testing.T) {
	for name, c := range map[string]struct {
		maxLive, tenantLive int
		working, waiting    string // The first at work ends, and then each that gets its place.
		order               []int
	}{
		"tenants take turns":           {1, 0, "a/", "a/ a/ a/ b/ b/ c/", []int{0, 3, 5, 1, 4, 2}},
		"the tenant with the fewest":   {2, 0, "a/ a/", "a/ b/ b/", []int{1, 2, 0}},
		"users take turns":             {9, 1, "a/ann", "a/ann a/ann a/ann a/bob", []int{0, 3, 1, 2}},
		"the user with the fewest":     {9, 2, "a/ann a/ann", "a/ann a/bob a/bob", []int{1, 2, 0}},
		"more users are no more turns": {1, 0, "c/", "a/ann a/bob a/cy b/ b/", []int{0, 3, 1, 4, 2}},
	} {
		inBubble(t, func(cfg *Config) {
			cfg.MaxLive, cfg.QueueTimeout = c.maxLive, time.Hour
			cfg.TenantLive = func(context.Context) (int64, error) { return int64(c.tenantLive), nil }
		}, func(r *rig) {
			last, waiting := r.askAll(c.working)[0], r.askAll(c.waiting)
			var order []int
			for last.outcome() == "granted" {
				last.lease.Release()
				next := -1
				for i, p := range waiting {
					if !slices.Contains(order, i) && p.outcome() == "granted" {
						next = i
					}
				}
				if next < 0 {
					break
				}
				order, last = append(order, next), waiting[next]
			}
			tb.Equal(t, name, order, c.order)
		})
	}
}

func TestNobodyTakesTheWholeQueue(t *testing.T) {
	for parties, want := range map[string]string{
		"a/ a/ a/ a/ b/ b/ b/ c/":       "granted waits busy busy waits busy busy waits",
		"a/ann a/ann a/ann a/ann a/bob": "granted waits waits busy waits",
	} {
		inBubble(t, func(c *Config) { c.MaxLive, c.MaxQueue = 1, 3 }, func(r *rig) {
			tb.Equal(t, parties, outcomes(r.askAll(parties)), want)
		})
	}
}

func TestTenantsShareThePool(t *testing.T) {
	inBubble(t, func(c *Config) { c.PoolMemory = 200 }, func(r *rig) {
		var started []string
		want := func(owner string, key int) {
			tb.Must(r.CreateWarm(r.as(owner), Kind{Key: string(rune(key)), Snapshot: r.base, Start: func(context.Context, *Lease) error {
				r.locked(func() { started = append(started, owner) })
				return nil
			}}))(t)
		}
		want("a", 0)
		want("b", 0)
		for key := range maxKinds {
			want("a", key)
		}
		time.Sleep(time.Minute)
		r.locked(func() { tb.Equal(t, "the first starts", started[:3], []string{"a", "b", "a"}) })
		r.mu.Lock()
		defer r.mu.Unlock()
		tb.Equal(t, "spares", r.heldLocked(anySlot), map[string]int{"a": 1, "b": 1})
	})
}

func TestAdmissionByMemory(t *testing.T) {
	const reserve = 500e6
	var free atomic.Int64
	inBubble(t, func(c *Config) { c.MemoryReserve, c.FreeMemory = reserve, free.Load }, func(r *rig) {
		asked := r.askAll("a/ a/ a/")
		tb.Equal(t, "with no memory", outcomes(asked), "granted waits waits")
		free.Store(reserve + placeMemory)
		time.Sleep(memoryInterval)
		tb.Equal(t, "with room for one, which has yet to take it", outcomes(asked), "granted granted waits")
		free.Store(reserve)
		time.Sleep(r.QueueTimeout)
		tb.Equal(t, "once it has", outcomes(asked), "granted granted busy")
		tb.Contains(t, "the refusal", asked[2].err.Error(), "memory", "500 MB")

		first, second := asked[0].lease, asked[1].lease
		first.Release()
		time.Sleep(time.Minute)
		tb.Equal(t, "an idle one, with the reserve whole", r.stateOf(first.slot.id), live)
		free.Store(reserve - 1)
		time.Sleep(time.Minute)
		tb.Equal(t, "it and one at work, with less", []state{r.stateOf(first.slot.id), r.stateOf(second.slot.id)}, []state{parked, live})
		next := r.askAs("b", "")
		second.Release()
		tb.Equal(t, "in place of the last", next.outcome(), "granted")
	})
}
