package fleet

import (
	"sync"
	"sync/atomic"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/sandbox/limit"
)

// An Instance is one run of a sandbox, from its start until it stops.
type Instance struct {
	*sandbox.Sandbox
	Link *gateway.Link
	// HostChanged says that the host's /usr is no longer what the snapshot was made on.
	HostChanged bool
	// BreachReported is for those who tell a chat of [Instance.Breach], so that only one does.
	BreachReported atomic.Bool

	guard         *limit.Guard
	releaseLayers func()

	mu       sync.Mutex
	resident Resident
	early    bool // A warm-up has started the resident, and no turn has had it.
	used     bool // It began with unsaved files, or more than a warm-up has run in it.
}

// A Resident is a process that stays in a sandbox from one lease to the next.
type Resident interface {
	// Close ends it, even while it is starting, and waits.
	Close()
}

// Breach returns the limit that the instance has run into, if any. It has then been stopped.
func (i *Instance) Breach() error { return i.guard.Breach() }

// Resident returns that of a sandbox that has been woken, or nil. From now on, no command closes it.
func (l *Lease) Resident() Resident {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.early = false
	return l.resident
}

// SetResident closes the sandbox's resident, and puts r, which may be nil, in its place.
func (l *Lease) SetResident(r Resident) { l.setResident(r, l.purpose == WarmUp) }

func (i *Instance) setResident(r Resident, early bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.setResidentLocked(r, early)
}

func (i *Instance) setResidentLocked(r Resident, early bool) {
	if i.resident != nil {
		i.resident.Close()
	}
	i.resident, i.early = r, early
}

func (i *Instance) closeEarlyResident() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.early {
		i.setResidentLocked(nil, false)
	}
}

// markUsed reports whether it had been.
func (i *Instance) markUsed() (was bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	was, i.used = i.used, true
	return was
}
