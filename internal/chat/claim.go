package chat

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/call"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/space"
)

// A claim is the sole right to run a turn in a sandbox, or to rewind it.
// Chats that share a sandbox share its one CLI process, so they
// take turns too.
type claim struct {
	chatKey string
	ctx     context.Context // of the work; outlives the request that began it
	cancel  context.CancelCauseFunc
	// settled is closed when the work's start is on record. ending is closed
	// just before its end is, so whoever has seen that end can wait for done.
	settled, ending, done chan struct{}
	// stuck is closed if the work is over, but there is no room even in the reserve to record that.
	stuck   chan struct{}
	release func()
	calls   atomic.Pointer[call.Board] // a turn's, once it has begun
	turn    atomic.Pointer[TurnRef]    // the names of a turn; it has no number while it waits to begin
}

// claimOf returns the claim that c has, or nil.
func (s *Service) claimOf(c Chat) *claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running := s.claims[c.SandboxID]; running != nil && running.chatKey == c.Key {
		return running
	}
	return nil
}

// claim returns a new claim on c's sandbox, or else the running turn's that is in the way.
func (s *Service) claim(ctx context.Context, c Chat) (mine, other *claim, err error) {
	for busy := false; !busy && err == nil; {
		if mine, other, err = s.tryClaim(ctx, c); other == nil {
			break
		}
		busy, err = other.busy(ctx)
	}
	if cluster.IsRedirect(err) {
		_ = s.cfg.Fleet.Park(c.SandboxID) // or a terminal would keep it from being handed over
	}
	return mine, other, err
}

func (s *Service) tryClaim(ctx context.Context, c Chat) (mine, other *claim, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch other := s.claims[c.SandboxID]; {
	case s.closed && (other == nil || s.cfg.Node == nil):
		return nil, nil, s.cfg.Node.Stopping(fleet.ErrClosed)
	case other != nil:
		return nil, other, nil
	}
	mine = &claim{chatKey: c.Key, settled: make(chan struct{}), ending: make(chan struct{}), done: make(chan struct{}), stuck: make(chan struct{})}
	mine.ctx, mine.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	mine.release = func() {
		s.mu.Lock()
		delete(s.claims, c.SandboxID)
		s.mu.Unlock()
		mine.cancel(nil)
		close(mine.done)
		s.turns.Done()
	}
	s.claims[c.SandboxID], s.claimed = mine, time.Now()
	s.turns.Add(1)
	return mine, nil, nil
}

// busy waits until it is clear whether c stands for a running turn, and
// reports that. If not, c has been released.
func (c *claim) busy(ctx context.Context) (bool, error) {
	select {
	case <-c.settled:
	case <-c.done:
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	select {
	case <-c.ending:
		return false, c.wait(ctx)
	default:
		return true, nil
	}
}

// stop cancels the work, if there is any, and waits for its end.
func (c *claim) stop(ctx context.Context) error {
	if c == nil {
		return nil
	}
	c.cancel(errCancelled)
	return c.wait(ctx)
}

func (c *claim) wait(ctx context.Context) error {
	select {
	case <-c.done:
		return nil
	case <-c.stuck:
		return space.ErrFull
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *claim) conflict(with Chat) error {
	if c.chatKey != with.Key {
		return fault.Conflict.New("turn_running", "Another chat has a turn running in sandbox %s. Wait for it to finish, or cancel it.", with.SandboxID)
	}
	return fault.Conflict.New("turn_running", "Chat %q has a turn running. Wait for it to finish, or cancel it.", with.ID)
}
