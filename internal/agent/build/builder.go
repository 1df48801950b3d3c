package build

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/agent/build/image"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/storage/db"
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
	// TenantLimit returns how many builds the tenant of ctx may run at once. Zero is no limit.
	TenantLimit func(ctx context.Context) (int64, error)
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
	running map[string]running       // by id; nil once closed
	making  map[string]chan struct{} // by cache key
}

type running struct {
	tenant string
	cancel context.CancelCauseFunc
}

// New returns a builder.
func New(cfg Config) *Builder {
	return &Builder{cfg: cfg, running: make(map[string]running), making: make(map[string]chan struct{})}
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
	Snapshot db.Snapshot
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
	j := &job{Builder: b, request: r, log: log, writer: b.cfg.Base.Snapshots.NewWriter()}
	defer j.writer.Close()

	base := cmp.Or(r.Base, b.cfg.DefaultSnapshot)
	if !image.IsReference(base) {
		if j.current, err = j.writer.Get(ctx, base); err != nil {
			return Result{}, err
		}
	}
	log(Entry{ID: id})
	if r.NoCache && tenant.Of(ctx) == tenant.Operator {
		defer b.forced.Add(1)
	}
	if err := j.run(ctx, base); err != nil {
		return Result{}, cmp.Or(context.Cause(ctx), err)
	}
	return Result{Snapshot: j.current, Cached: !j.worked}, nil
}

func (b *Builder) register(ctx context.Context) (_ context.Context, id string, done func(), err error) {
	limit, err := b.cfg.TenantLimit(ctx)
	if err != nil {
		return nil, "", nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running == nil {
		return nil, "", nil, fleet.ErrClosed
	}
	var own int64
	for _, other := range b.running {
		if other.tenant == tenant.Of(ctx) {
			own++
		}
	}
	if limit > 0 && own >= limit {
		return nil, "", nil, fault.Busy.New("sandbox_limit", "This tenant is at its limit of %d builds at once. Try again shortly.", limit)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	id = ident.New("build")
	b.running[id] = running{tenant.Of(ctx), cancel}
	b.builds.Add(1)
	return ctx, id, func() {
		cancel(nil)
		b.mu.Lock()
		delete(b.running, id)
		b.mu.Unlock()
		b.builds.Done()
	}, nil
}

// Forced counts the operator's no-cache builds. After one, a cached step may resolve to a different snapshot.
func (b *Builder) Forced() int64 { return b.forced.Load() }

// Cancel stops one of the tenant's running builds.
func (b *Builder) Cancel(ctx context.Context, id string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	build, ok := b.running[id]
	if !ok || build.tenant != tenant.Of(ctx) {
		return fault.NotFound.New("build_not_found", "No build %q is running.", id)
	}
	build.cancel(ErrCancelled)
	return nil
}

// Close fails the running builds, and waits for them. Their finished steps stay in the cache.
func (b *Builder) Close() {
	b.mu.Lock()
	for _, build := range b.running {
		build.cancel(fleet.ErrClosed)
	}
	b.running = nil
	b.mu.Unlock()
	b.builds.Wait()
}

// lock waits until no other build of the tenant is making the snapshot with this key.
func (b *Builder) lock(ctx context.Context, key string) (unlock func(), err error) {
	key += " " + tenant.Of(ctx)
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
