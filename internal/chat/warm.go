package chat

import (
	"context"
	"runtime"
	"time"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/tail"
	"github.com/berth/berth/internal/tenant"
)

// These bound a start that no turn has asked for. A chat's own may be waiting for its MCP servers.
const (
	spareTimeout = time.Minute
	warmTimeout  = spareTimeout + driver.MCPStartTimeout
)

// A warming is a CLI that is being started before its message has come.
type warming struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// canWarm reports whether c's CLI needs nothing that only a turn brings.
func (s *Service) canWarm(ctx context.Context, c Chat) bool {
	return s.clis.CheckKey(ctx, c.CLI) == nil && c.checkSecrets() == nil && c.Settings.Tools.CheckPair(relay.Pair{}) == nil
}

func (s *Service) startEarly(ctx context.Context, live *fleet.Live, c Chat, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	live.Link.SetAccess(c.Settings.access())
	_, err := s.startCLI(ctx, live, c, relay.Pair{}, tail.New(maxDiagnostics))
	return err
}

// Warm starts a parked chat's CLI in the background, since a message is likely
// to come. It takes no other chat's place, and any failure is left for that turn to meet.
func (s *Service) Warm(c Chat) {
	ctx := tenant.With(s.background, c.Tenant)
	if !s.canWarm(ctx, c) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.IsLive(c) || s.claims[c.SandboxID] != nil || s.warming[c.SandboxID] != nil || len(s.warming) >= runtime.NumCPU() {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	w := &warming{cancel, make(chan struct{})}
	s.warming[c.SandboxID] = w
	s.chores.Go(func() {
		_ = s.wake(ctx, c)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.warming, c.SandboxID)
		cancel()
		close(w.done)
	})
}

func (s *Service) wake(ctx context.Context, c Chat) error {
	if plain, err := s.cfg.DB.Plain(ctx, c.SandboxID); err != nil || plain.Stopped() { // by the app, which means it
		return err
	}
	live, release, err := s.cfg.Fleet.AcquireIfRoom(ctx, c.SandboxID)
	if err != nil {
		return err
	}
	defer release()
	if c, err = s.Reload(ctx, c); err != nil || live.Resident() != nil {
		return err
	}
	return s.startEarly(ctx, live, c, warmTimeout)
}

// awaitWarm waits until nothing is warming in a sandbox. The end of ctx cuts that short.
func (s *Service) awaitWarm(ctx context.Context, sandboxID string) {
	s.mu.Lock()
	w := s.warming[sandboxID]
	s.mu.Unlock()
	if w != nil {
		defer context.AfterFunc(ctx, w.cancel)()
		<-w.done
	}
}

// stopWarm ends a sandbox's warming, and waits.
func (s *Service) stopWarm(sandboxID string) {
	ended, cancel := context.WithCancel(s.background)
	cancel()
	s.awaitWarm(ended, sandboxID)
}
