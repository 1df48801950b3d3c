package chat

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/db"
)

// The waits before work that no client waits for is tried again.
const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// dispatch says that a chat's queue has changed. One goroutine for each chat runs its messages until none is left.
func (s *Service) dispatch(c Chat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if changed := s.dispatchers[c.Key]; changed != nil {
		signal(changed)
	} else if !s.closed {
		changed = make(chan struct{}, 1)
		s.dispatchers[c.Key] = changed
		s.tasks.Go(func() {
			for retired := false; !retired; retired = s.retire(c.Key) {
				s.runQueue(tenant.With(s.background, c.Tenant), c, changed)
			}
		})
	}
}

// retire forgets a chat's dispatcher, unless the queue has changed since that last looked.
func (s *Service) retire(chatKey string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.dispatchers[chatKey]:
		return false
	default:
		delete(s.dispatchers, chatKey)
		return true
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// runQueue returns once the queue is empty, or has become the business of another node or of the next start.
func (s *Service) runQueue(ctx context.Context, c Chat, changed <-chan struct{}) {
	for retry := firstRetry; ; {
		running := s.running(c.Key) // before the queue is read, so that an interrupt never cancels its own turn
		queue, err := s.cfg.DB.Queue(ctx, c.Key)
		var ended <-chan struct{}
		var later <-chan time.Time
		switch {
		case err != nil:
		case len(queue) == 0:
			return
		case running != nil:
			running.heed(queue)
			ended = running.done
		default:
			if err = s.beginNext(ctx, c, queue[0]); err == nil {
				retry = firstRetry
				continue
			}
		}
		if ctx.Err() != nil || cluster.IsRedirect(err) {
			return
		}
		if err != nil {
			if fault.Code(err) == "" {
				slog.Warn("cannot start a queued message", "chat", c.ID, "error", err)
			}
			later, retry = time.After(retry), min(2*retry, lastRetry)
		}
		select {
		case <-changed:
		case <-ended:
		case <-later:
		case <-ctx.Done():
		}
	}
}

// heed does to a running turn what the messages that wait have asked for.
func (t *turn) heed(queue []db.Message) {
	asks := func(when event.WhenBusy) bool {
		return slices.ContainsFunc(queue, func(m db.Message) bool { return m.WhenBusy == string(when) })
	}
	if asks(event.Interrupt) {
		t.cancel(errCancelled)
	} else if asks(event.Steer) {
		t.steering.wanted.Store(true)
		signal(t.steering.arrived)
	}
}

// beginNext begins the turn of a waiting message, or withdraws it if it is refused for good. After an error it still waits.
func (s *Service) beginNext(ctx context.Context, c Chat, waiting db.Message) error {
	ctx, yield := context.WithCancelCause(ctx)
	defer yield(nil)
	disown, err := s.cfg.Ownership.Acquire(ctx, c.SandboxID)
	if err != nil {
		return err
	}
	defer disown()
	release, other := s.reserved.try(waiting, func() { yield(errCancelled) })
	if other != nil {
		return errCancelled
	}
	defer release()
	m, err := s.openPost(ctx, c, waiting)
	if err == nil {
		_, err = s.Send(ctx, c, m)
	}
	switch {
	case errors.Is(err, db.ErrNotWaiting):
		return nil
	case ctx.Err() == nil && isFinal(err):
		return s.drop(ctx, waiting, describe(err))
	}
	return err
}

// isFinal reports whether err refuses a message for a reason that waiting will not mend.
func isFinal(err error) bool {
	if _, inside := errors.AsType[*sandbox.Error](err); inside {
		return true
	}
	return fault.Code(err) != "" && !fault.Busy.Is(err) && !fault.Unavailable.Is(err) && !fault.Conflict.Is(err)
}
