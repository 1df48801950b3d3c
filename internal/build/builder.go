package build

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/image"
	"github.com/berth/berth/internal/store"
)

// ErrCancelled is the error of a build that was cancelled by its id.
var ErrCancelled = fault.Failed.New("cancelled", "The build was cancelled.")

// Config is what a builder needs.
type Config struct {
	Base            Base
	Fleet           *fleet.Fleet
	Gateway         *gateway.Gateway
	DefaultSnapshot string
	Timeout         time.Duration
}

// A Builder runs builds. It is safe for concurrent use.
//
// Each step runs in a fresh sandbox and is sealed into a snapshot, whose cache
// key covers the snapshot before it and the step's content.
type Builder struct {
	cfg    Config
	builds sync.WaitGroup
	forced atomic.Int64

	mu      sync.Mutex
	running map[string]context.CancelCauseFunc // by id; nil once closed
	making  map[string]chan struct{}           // by cache key
}

// New returns a builder.
func New(cfg Config) *Builder {
	return &Builder{cfg: cfg, running: make(map[string]context.CancelCauseFunc), making: make(map[string]chan struct{})}
}

// An Entry is a line of a build's log. One of ID, Name, Output and Notice is set.
type Entry struct {
	ID     string // The build has passed its checks, and has this id.
	Step   int    // from 1; 0 for the base
	Name   string // The step begins, or is found in the cache.
	Cached bool
	Output string
	Notice string
}

// A Result is a finished build.
type Result struct {
	Snapshot store.Snapshot
	Cached   bool // No step had to run.
}

// Build runs a build until it ends or ctx does. log may be called from several goroutines.
func (b *Builder) Build(ctx context.Context, r Request, log func(Entry)) (Result, error) {
	if err := b.Check(r); err != nil {
		return Result{}, err
	}
	limit := min(cmp.Or(r.Timeout, b.cfg.Timeout), b.cfg.Timeout)
	ctx, stop := context.WithTimeoutCause(ctx, limit, fault.Failed.New("build_timeout", "The build reached its time limit of %s.", limit))
	defer stop()
	ctx, id, done, err := b.register(ctx)
	if err != nil {
		return Result{}, err
	}
	defer done()
	j := &job{Builder: b, request: r, log: log, hold: b.cfg.Base.Snapshots.Hold()}
	defer j.hold.Release()

	base := cmp.Or(r.Base, b.cfg.DefaultSnapshot)
	if !image.IsReference(base) {
		if j.current, err = j.hold.Get(ctx, base); err != nil {
			return Result{}, err
		}
	}
	log(Entry{ID: id})
	if r.NoCache {
		defer b.forced.Add(1)
	}
	if err := j.run(ctx, base); err != nil {
		return Result{}, cmp.Or(context.Cause(ctx), err)
	}
	return Result{Snapshot: j.current, Cached: !j.worked}, nil
}

func (b *Builder) register(ctx context.Context) (_ context.Context, id string, done func(), err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running == nil {
		return nil, "", nil, fleet.ErrClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	id = ident.New("build")
	b.running[id] = cancel
	b.builds.Add(1)
	return ctx, id, func() {
		cancel(nil)
		b.mu.Lock()
		delete(b.running, id)
		b.mu.Unlock()
		b.builds.Done()
	}, nil
}

// Forced counts the builds that have ignored the cache, after which it may give other results.
func (b *Builder) Forced() int64 { return b.forced.Load() }

// Cancel stops a running build.
func (b *Builder) Cancel(id string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	cancel := b.running[id]
	if cancel == nil {
		return fault.NotFound.New("build_not_found", "No build %q is running.", id)
	}
	cancel(ErrCancelled)
	return nil
}

// Close fails the running builds, and waits for them. Their finished steps stay in the cache.
func (b *Builder) Close() {
	b.mu.Lock()
	for _, cancel := range b.running {
		cancel(fleet.ErrClosed)
	}
	b.running = nil
	b.mu.Unlock()
	b.builds.Wait()
}

// lock waits until no other build is making the snapshot with this key.
func (b *Builder) lock(ctx context.Context, key string) (unlock func(), err error) {
	for {
		b.mu.Lock()
		other, busy := b.making[key]
		if !busy {
			mine := make(chan struct{})
			b.making[key] = mine
			b.mu.Unlock()
			return func() {
				b.mu.Lock()
				defer b.mu.Unlock()
				delete(b.making, key)
				close(mine)
			}, nil
		}
		b.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
