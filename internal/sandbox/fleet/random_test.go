package fleet

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

// A trial is one run of random work on a few sandboxes, and what must come of it.
type trial struct {
	*rig
	chats []db.Chat

	notes   sync.Mutex
	written map[string][]string      // the files that processes have made, by sandbox
	left    map[string][]db.Snapshot // what rewinds have left behind, by sandbox
	saved   map[*db.Snapshot]string  // turns' checkpoints, each with a file that it must have
	holders map[string]int           // of exclusive leases, by sandbox
}

// TestRandomWork runs the same random work once for each step of the host's, with a failure at that step; and then with many.
// BERTH_TEST_FULL tries more seeds, and a short run fewer steps.
func TestRandomWork(t *testing.T) {
	slog.SetLogLoggerLevel(slog.LevelError + 1)
	seeds, stride := uint64(1), 1
	if testing.Short() {
		stride = 7
	}
	if os.Getenv("BERTH_TEST_FULL") != "" {
		seeds = 50
	}
	small := func(c *Config) { c.MaxLive, c.MaxQueue, c.PoolMemory, c.IdleTime = 2, 1, 100, 300*time.Millisecond }
	for seed := range seeds {
		inBubble(t, small, func(r *rig) {
			steps := r.try(seed, 6, func(int) bool { return false })
			for failing := 0; failing < steps && !r.t.Failed(); failing += stride {
				if r.try(seed, 6, func(step int) bool { return step == failing }); r.t.Failed() {
					r.t.Logf("with seed %d, and a failure at step %d", seed, failing)
				}
			}
			random := rand.New(rand.NewPCG(seed, 99))
			r.try(seed, 150, func(int) bool { return random.IntN(10) == 0 })
		})
	}
}

// try has four users do so many things each, and returns how many steps the host has taken.
func (r *rig) try(seed uint64, actions int, fails func(step int) bool) (steps int) {
	tr := &trial{rig: r, written: make(map[string][]string), left: make(map[string][]db.Snapshot), saved: make(map[*db.Snapshot]string), holders: make(map[string]int)}
	for range 3 {
		c := db.Chat{ID: ident.New("chat"), SandboxID: r.create(), SnapshotID: r.base.ID, Settings: []byte("{}")}
		tb.Check(r.t, r.DB.CreateChat(r.ctx, &c, db.Snapshot{}))
		tr.chats = append(tr.chats, c)
	}
	delays := rand.New(rand.NewPCG(seed, 98))
	r.locked(func() {
		r.steps, r.fails, r.delay = 0, fails, func() time.Duration { return time.Duration(delays.Int64N(int64(100 * time.Millisecond))) }
	})
	var users sync.WaitGroup
	for user := range uint64(4) {
		users.Go(func() {
			random := rand.New(rand.NewPCG(seed, user))
			for range actions {
				time.Sleep(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
				tr.act(random.IntN(12), tr.chats[random.IntN(len(tr.chats))])
			}
		})
	}
	users.Wait()
	r.locked(func() { steps, r.fails = r.steps, func(int) bool { return false } })
	time.Sleep(3 * lastRetry)
	tr.check()
	return steps
}

// act may be refused, or fail: only what it has been promised counts.
func (tr *trial) act(choice int, c db.Chat) {
	var err error
	switch id := c.SandboxID; choice {
	case 0, 1, 2:
		err = tr.turn(id, choice == 0)
	case 3, 4:
		err = tr.with(id, Transfer, tr.upload)
	case 5:
		err = tr.with(id, Command, func(l *Lease) error { _, err := tr.writeNew(l); return err })
	case 6:
		err = tr.with(id, Rewind, func(l *Lease) error { return tr.exclusively(l, func() error { return tr.rewind(l, c) }) })
	case 7:
		err = tr.with(id, WarmUp, func(l *Lease) error { <-tr.after(l, time.Second); return nil })
	case 8:
		err = tr.Park(tr.ctx, id)
	case 9:
		instance := tr.Peek(id)
		tr.locked(func() { tr.dead[instance] = true })
	case 10:
		if id, err = tr.CreateWarm(tr.ctx, Kind{Key: "a", Snapshot: tr.base}); err == nil {
			err = tr.Discard(tr.ctx, id)
		}
	case 11:
		err = tr.with(id, Turn, func(l *Lease) error { // a regenerate
			return tr.exclusively(l, func() error { return cmp.Or(l.Wake(tr.ctx), tr.rewind(l, c)) })
		})
	}
	_, isRunning := errors.AsType[running](err)
	if err != nil && !isRunning && !errors.Is(err, errInjected) && !errors.Is(err, ErrInUse) && fault.Code(err) == "" {
		tr.t.Errorf("action %d: %v", choice, err)
	}
}

func (tr *trial) with(id string, purpose Purpose, use func(*Lease) error) error {
	l, err := tr.Acquire(tr.ctx, id, purpose)
	if err != nil {
		return err
	}
	defer l.Release()
	return use(l)
}

// after returns a channel that is closed after a time, or when the lease is cancelled.
func (tr *trial) after(l *Lease, d time.Duration) <-chan struct{} {
	ctx, cancel := context.WithTimeout(l.Context(), d)
	context.AfterFunc(ctx, cancel)
	return ctx.Done()
}

func (tr *trial) note(f func()) {
	tr.notes.Lock()
	defer tr.notes.Unlock()
	f()
}

func (tr *trial) exclusively(l *Lease, do func() error) error {
	tr.note(func() {
		if tr.holders[l.slot.id]++; tr.holders[l.slot.id] > 1 {
			tr.t.Error("two exclusive leases overlap")
		}
	})
	defer tr.note(func() { tr.holders[l.slot.id]-- })
	return do()
}

func (tr *trial) writeNew(l *Lease) (name string, err error) {
	name = ident.New("file")
	if err = tr.write(l, name); err == nil {
		tr.note(func() { tr.written[l.slot.id] = append(tr.written[l.slot.id], name) })
	}
	return name, err
}

// upload checks that a file would outlast a power loss from the moment that it is acknowledged.
func (tr *trial) upload(l *Lease) error {
	name, err := tr.writeNew(l)
	if err == nil {
		err = l.Persist(tr.ctx, name)
	}
	if err == nil && !tr.stored(l.slot.id, name) {
		tr.t.Errorf("%s is acknowledged, and in no checkpoint", name)
	}
	return err
}

// stored reports whether a file is in a sandbox's head, or in what a rewind has left.
func (tr *trial) stored(id, name string) bool {
	var places []db.Snapshot
	tr.note(func() { places = append(slices.Clone(tr.left[id]), tb.Must(tr.Head(tr.ctx, id))(tr.t)) })
	return slices.ContainsFunc(places, func(snap db.Snapshot) bool { return tr.has(snap, name) })
}

// running is how a turn refuses others.
type running struct{ lease *Lease }

func (running) Error() string { return "running" }

func (tr *trial) turn(id string, displaces bool) error {
	l, err := tr.Acquire(tr.ctx, id, Turn)
	if other, ok := errors.AsType[running](err); ok && displaces {
		if l, err = tr.Acquire(tr.ctx, id, Transfer); err == nil {
			err = l.TakeOver(tr.ctx, other.lease)
		}
	}
	if l != nil {
		defer l.Release()
	}
	if err != nil {
		return err
	}
	return tr.exclusively(l, func() error {
		if err := l.Wake(tr.ctx); err != nil {
			return err
		}
		if err := l.Baseline(tr.ctx, func() {}, func(_ db.Snapshot, err error) error { return err }); err != nil {
			return err
		}
		l.Refuse(running{l})
		name, err := tr.writeNew(l)
		if <-tr.after(l, 300*time.Millisecond); err != nil {
			return err
		}
		return l.Checkpoint(tr.ctx, func(snap db.Snapshot, err error) error {
			if l.Finish(); err != nil {
				return err
			}
			tr.note(func() { tr.saved[&snap] = name })
			return tr.record(snap)
		})
	})
}

// record stores a snapshot, but slowly: others get their chance, and a collection runs.
func (tr *trial) record(snap db.Snapshot) error {
	time.Sleep(200 * time.Millisecond)
	snap.Kind = db.Built
	return cmp.Or(tr.Snapshots.Checkpoints().Collect(tr.ctx, tr.DB.Checkpoints), tr.DB.CreateSnapshot(tr.ctx, snap))
}

// rewind goes back to no files.
func (tr *trial) rewind(l *Lease, c db.Chat) error {
	return l.Replace(tr.ctx, Replacement{Record: func(left db.Snapshot) (err error) {
		if err := tr.record(left); err != nil {
			return err
		}
		tr.note(func() {
			tr.left[c.SandboxID] = append(tr.left[c.SandboxID], left)
			now := tb.Must(tr.DB.Chat(tr.ctx, c.ID))(tr.t)
			err = tr.DB.RewindChat(tr.ctx, now, db.Turn{}, "", db.Snapshot{}, db.Event{Seq: now.LastSeq + 1, JSON: []byte("{}")})
		})
		return err
	}})
}

// check is for a fleet that has been left alone, with no more failures.
func (tr *trial) check() {
	t := tr.t
	tr.mu.Lock()
	tb.Equal(t, "slots, places and the queue", []int{len(tr.slots), tr.admitted, len(tr.queue.waiters)}, []int{0, 0, 0})
	tr.mu.Unlock()
	tb.Check(t, tr.Snapshots.Checkpoints().Collect(tr.ctx, tr.DB.Checkpoints))
	for snap, name := range tr.saved {
		tb.Equal(t, "a turn's checkpoint has its file", tr.has(*snap, name), true)
	}
	for id, names := range tr.written {
		for _, name := range names {
			tb.Equal(t, "what a process wrote is saved", tr.stored(id, name), true)
		}
	}
	for _, c := range tr.chats { // The next trial's collections need not read these.
		tb.Must(tr.DB.DeleteChat(tr.ctx, tb.Must(tr.DB.Chat(tr.ctx, c.ID))(t)))(t)
		tb.Check(t, tr.Discard(tr.ctx, c.SandboxID))
	}
	for _, snap := range tb.Must(tr.DB.Snapshots(tr.ctx))(t) {
		if snap.Kind == db.Built {
			tb.Check(t, tr.DB.DeleteSnapshot(tr.ctx, snap.ID))
		}
	}
}
