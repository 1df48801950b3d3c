package fleet

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/limit"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/tail"
)

// Live is a running sandbox. Its owner shuts it down; those who acquire it must not.
type Live struct {
	*sandbox.Sandbox
	Link *gateway.Link
	// HostChanged says that the host's /usr is no longer what the snapshot was made on.
	HostChanged bool
	// Touched says that it began with unsaved files, or that more has run in it than the start of a CLI.
	Touched atomic.Bool
	// BreachTold says that a chat has been told of its [Live.Breach].
	BreachTold atomic.Bool

	guard         *limit.Guard
	releaseLayers func()

	mu       sync.Mutex
	resident *Resident
}

// A Resident is the CLI that stays warm in a sandbox between turns.
type Resident struct {
	driver.Session
	Key         string // stands for the settings that it was started with
	Resumed     string // the session that it was asked to resume, if any
	ChatKey     string // empty until its first turn
	Diagnostics *tail.Buffer
}

// Resident returns the sandbox's CLI, or nil.
func (l *Live) Resident() *Resident {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.resident
}

// SetResident closes the sandbox's CLI, and puts r, which may be nil, in its place.
func (l *Live) SetResident(r *Resident) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.resident != nil {
		l.resident.Close()
	}
	l.resident = r
}

// UseResident gives the sandbox's CLI to a chat, and reports whether this is its first turn.
func (l *Live) UseResident(chatKey string) (first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if first = l.resident != nil && l.resident.ChatKey == ""; first {
		used := *l.resident // Those who have read it hold no lock.
		used.ChatKey = chatKey
		l.resident = &used
	}
	return first
}

// Breach returns the limit that the sandbox has run into, if any. It has then been stopped.
func (l *Live) Breach() error { return l.guard.Breach() }

// Breaches returns [Live.Breach] of a sandbox that the caller has acquired.
func (f *Fleet) Breaches(id string) func() error {
	if live := f.Peek(id); live != nil {
		return live.Breach
	}
	return func() error { return nil } // It has been parked meanwhile.
}

// CheckRoom returns an error if so many more bytes would take a live sandbox over its disk limit. See [limit.Guard.CheckRoom].
func (f *Fleet) CheckRoom(id string, written, bytes int64) error {
	if live := f.Peek(id); live != nil {
		return live.guard.CheckRoom(written, bytes)
	}
	return nil
}

// Yield gives the sandbox the least share of a busy CPU, until restore is called.
func (l *Live) Yield() (restore func()) { return l.guard.Yield() }

func (l *Live) dead() bool {
	select {
	case <-l.Done():
		return true
	default:
		return l.Breach() != nil // or its next user would be blamed
	}
}

// ShutDown ends the sandbox and waits for it. The error says how it had died, if it had.
func (l *Live) ShutDown() error {
	l.SetResident(nil) // first, so that it can save its session
	err := l.Close()
	l.Link.Close()
	l.releaseLayers()
	if err := l.guard.Close(); err != nil {
		slog.Warn("cannot remove a sandbox's cgroup", "error", err)
	}
	return err
}
