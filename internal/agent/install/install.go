// Package install puts the CLIs in the user's cache, each when it is first needed, and offers them to sandboxes. No snapshot holds one.
package install

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
)

const (
	// timeout bounds one install.
	timeout = 30 * time.Minute
	// progressInterval is how often those who wait are told how far an install has come.
	progressInterval = 10 * time.Second
)

// Config is what an installer needs.
type Config struct {
	Cache Cache
	CLIs  []driver.Info
	// Runtime runs the CLIs' Prime scripts, in sandboxes whose files are below Scratch. If it is nil, they are not run.
	Runtime sandbox.Runtime
	Scratch string
}

// An Installer provides a server's CLIs. While it is open, no process removes them from the cache. It is safe for concurrent use.
type Installer struct {
	cfg     Config
	release func() // of its CLIs in the cache

	life context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	mu     sync.Mutex
	jobs   map[string]*job // those that are running, by the CLI's name
	primed map[string]bool // the CLIs whose Prime has been seen to, well or not
}

// A job prepares one CLI, for all who need it.
type job struct {
	done chan struct{}
	err  error
}

// Open returns an installer. It installs nothing, and clears away in the background what has long been unused.
func Open(ctx context.Context, cfg Config) *Installer {
	in := &Installer{cfg: cfg, release: cfg.Cache.hold(ctx, cfg.CLIs), jobs: make(map[string]*job), primed: make(map[string]bool)}
	in.life, in.stop = context.WithCancel(context.WithoutCancel(ctx))
	in.work.Go(func() {
		if err := cfg.Cache.sweep(); err != nil {
			slog.Warn("cannot remove an unused CLI from the cache", "error", err)
		}
	})
	return in
}

// Close ends the installs that are under way, and waits for them.
func (in *Installer) Close() {
	in.mu.Lock()
	in.stop()
	in.mu.Unlock()
	in.work.Wait()
	in.release()
}

func (in *Installer) find(name string) (driver.Info, bool) {
	if i := slices.IndexFunc(in.cfg.CLIs, func(cli driver.Info) bool { return cli.Name == name }); i >= 0 {
		return in.cfg.CLIs[i], true
	}
	return driver.Info{}, false
}

// Installed reports whether the named CLI can start on this machine without an install.
func (in *Installer) Installed(name string) bool {
	cli, ok := in.find(name)
	return ok && in.cfg.Cache.Has(cli)
}

// Ensure returns once the named CLI can start. If that takes an install, it calls progress with sentences for people.
// The install is shared by all who wait for it, and goes on when ctx ends.
func (in *Installer) Ensure(ctx context.Context, name string, progress func(text string)) error {
	cli, ok := in.find(name)
	if !ok {
		return fault.Invalid.New("unknown_cli", "There is no CLI %.40q.", name)
	}
	installed := in.cfg.Cache.Has(cli)
	j, err := in.jobFor(cli, installed)
	if j == nil {
		return err
	}
	var ticks <-chan time.Time
	if !installed {
		progress(fmt.Sprintf("Installing %s from npm. This is needed only once.", Describe(cli)))
		ticks = time.Tick(progressInterval)
	}
	for {
		select {
		case <-j.done:
			return j.err
		case <-ticks:
			progress(fmt.Sprintf("Still installing %s: %d MB so far.", Describe(cli), in.cfg.Cache.fetched(cli)/1e6))
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// jobFor returns the job that prepares cli, and starts it if need be. It returns nil if there is nothing to do.
func (in *Installer) jobFor(cli driver.Info, installed bool) (*job, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch j := in.jobs[cli.Name]; {
	case j != nil:
		return j, nil
	case installed && (cli.Prime == "" || in.primed[cli.Name]):
		return nil, nil
	case in.life.Err() != nil:
		return nil, fleet.ErrClosed
	}
	j := &job{done: make(chan struct{})}
	in.jobs[cli.Name] = j
	in.work.Go(func() {
		defer close(j.done)
		j.err = in.prepare(cli)
		in.mu.Lock()
		defer in.mu.Unlock()
		in.primed[cli.Name] = j.err == nil
		delete(in.jobs, cli.Name)
	})
	return j, nil
}

func (in *Installer) prepare(cli driver.Info) error {
	ctx, cancel := context.WithTimeoutCause(in.life, timeout, failure{reason: fmt.Sprintf("it reached the time limit of %s", timeout)})
	defer cancel()
	if err := in.cfg.Cache.install(ctx, cli); err != nil {
		if in.life.Err() != nil {
			return fleet.ErrClosed
		}
		return explain(cli, err)
	}
	if err := in.prime(ctx, cli); err != nil && ctx.Err() == nil {
		slog.Info("cannot prime a CLI, which will start more slowly", "cli", cli.Name, "error", err)
	}
	return nil
}

// A failure is an install's error whose reason any client may see. Its details may have the host's paths, or a registry's URL.
type failure struct{ reason, details string }

func (f failure) Error() string { return f.reason + "\n" + f.details }

// explain logs why an install has failed, and returns what a client is told.
func explain(cli driver.Info, err error) error {
	slog.Warn("cannot install a CLI", "cli", cli.Name, "error", err)
	f, ok := errors.AsType[failure](err)
	if !ok {
		f.reason = "the server's log has the cause"
	}
	return fault.Failed.New("cli_install_failed", `%s could not be installed: %s. To install it ahead, run "berth install %s" on the server.`, Describe(cli), f.reason, cli.Name)
}
