package build

import (
	"context"
	"sync"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

// Read passes to log the id of one of the tenant's builds, its stored lines after a sequence number, and its end if it has come.
func (b *Builder) Read(ctx context.Context, id string, after int64, log func(Entry)) (db.Build, error) {
	r := reader{db: b.cfg.DB, id: id, after: after, log: log}
	return r.catchUp(ctx)
}

// Follow is like Read, but goes on until the build has ended, on whichever node it runs.
func (b *Builder) Follow(ctx context.Context, id string, after int64, log func(Entry)) (db.Build, error) {
	wake := b.followers.add(id)
	defer b.followers.remove(wake)
	r := reader{db: b.cfg.DB, id: id, after: after, log: log}
	for open := true; ; {
		record, err := r.catchUp(ctx)
		if err != nil || record.Status != db.BuildRunning {
			return record, err
		}
		if !open {
			return record, fleet.ErrClosed
		}
		select {
		case _, open = <-wake:
		case <-ctx.Done():
			return record, context.Cause(ctx)
		}
	}
}

// A reader is one pass through a stored log.
type reader struct {
	db    *db.DB
	id    string
	after int64
	log   func(Entry)
	begun bool
}

// catchUp reads the record before the lines, so that it has all of them if the record says that the build has ended.
func (r *reader) catchUp(ctx context.Context) (db.Build, error) {
	record, err := r.db.Build(ctx, r.id)
	if err != nil {
		return record, err
	}
	if !r.begun {
		r.begun = true
		r.log(Entry{ID: r.id})
	}
	for {
		lines, err := r.db.BuildLines(ctx, r.id, r.after)
		if err != nil {
			return record, err
		}
		if len(lines) == 0 {
			break
		}
		for _, line := range lines {
			r.after = line.Seq
			r.log(Entry{Line: line})
		}
	}
	if record.Status != db.BuildRunning {
		r.log(Entry{End: &record})
	}
	return record, nil
}

// notify wakes a build's followers on all nodes.
func (b *Builder) notify(id string) {
	b.followers.wake(id)
	b.cfg.PubSub.Publish(cluster.Built, id)
}

// followers are those who wait for builds to change. The zero value is ready to use.
type followers struct {
	mu     sync.Mutex
	builds map[chan struct{}]string // the id that each follows; a channel buffers one wake-up
	closed bool
}

func (f *followers) add(id string) chan struct{} {
	wake := make(chan struct{}, 1)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		close(wake)
		return wake
	}
	if f.builds == nil {
		f.builds = make(map[chan struct{}]string)
	}
	f.builds[wake] = id
	return wake
}

func (f *followers) remove(wake chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.builds, wake)
}

func (f *followers) wake(id string) { f.wakeIf(func(followed string) bool { return followed == id }) }

func (f *followers) wakeAll() { f.wakeIf(func(string) bool { return true }) }

func (f *followers) wakeIf(match func(id string) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for wake, id := range f.builds {
		if match(id) && len(wake) == 0 {
			wake <- struct{}{}
		}
	}
}

// close has each follower read what is stored, and stop.
func (f *followers) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for wake := range f.builds {
		close(wake)
	}
	f.builds, f.closed = nil, true
}
