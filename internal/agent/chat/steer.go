package chat

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

// errSteered interrupts a CLI that cannot take a message while it works.
var errSteered = errors.New("interrupted for a new message")

// steering is a turn's part in the messages that are to join it. Each stays in the queue until the CLI has it, so
// one that misses the turn begins another.
type steering struct {
	wanted   atomic.Bool   // Such a message has been seen, so the queue is worth reading.
	arrived  chan struct{} // signalled for each
	unwanted sync.Map      // the seqs of those that were withdrawn too late, along with a cancel of the turn

	mu      sync.Mutex
	offered map[string]*steer // by id; those that are on their way to the CLI
}

// A steer is a message that is reserved for a turn, with its files in place.
type steer struct {
	input
	release func()
}

// withSteering calls ask, which runs t.prompt, and sees to the messages that arrive meanwhile. A CLI that can take them gets them at
// once. Any other is interrupted when its tools have ended, with errSteered.
func (t *turn) withSteering(ctx context.Context, emit func(event.Data), ask func(context.Context, func(event.Data)) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	var forwarding sync.WaitGroup
	defer t.releaseSteers()
	defer forwarding.Wait()
	defer stop(nil)
	native := t.driver.Info().Has(driver.Steering)
	if native {
		steers := make(chan driver.Steer)
		t.prompt.Steers = steers
		forwarding.Go(func() { t.forwardSteers(ctx, steers) })
	}
	return ask(ctx, func(data event.Data) {
		if taken, ok := data.(event.MessageDelivered); ok {
			t.deliverSteer(taken.ID)
			return
		}
		emit(data)
		if _, ok := data.(event.ToolFinished); ok && !native && !t.events.Waiting() && len(t.waitingSteers(ctx)) > 0 {
			stop(errSteered)
		}
	})
}

// forwardSteers holds messages back while the CLI waits for a call. It might give up on the answer, or be paused before it reads them.
func (t *turn) forwardSteers(ctx context.Context, cli chan<- driver.Steer) {
	for ctx.Err() == nil {
		waits, changed := t.calls.Load().Awaited()
		if !waits {
			if s := t.nextSteer(ctx); s != nil && t.needsNewMirror(s) {
				return // It becomes the next prompt.
			} else if s != nil {
				select {
				case cli <- driver.Steer{ID: s.message.ID, Prompt: s.prompt}:
				case <-ctx.Done():
				}
				continue
			}
		}
		select {
		case <-t.steering.arrived:
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (t *turn) waitingSteers(ctx context.Context) (steers []db.Message) {
	if !t.steering.wanted.Load() {
		return nil
	}
	queue, _ := t.cfg.DB.Queue(ctx, t.chatKey) // If this fails they wait, for this turn or for one of their own.
	for _, m := range queue {
		if m.WhenBusy == string(event.Steer) {
			steers = append(steers, m)
		}
	}
	return steers
}

// nextSteer reserves and prepares the first message that waits to join the turn. It returns nil if there is none.
func (t *turn) nextSteer(ctx context.Context) *steer {
	for _, waiting := range t.waitingSteers(ctx) {
		release, other := t.reserved.try(waiting, nil)
		if other != nil {
			continue
		}
		s := &steer{release: release}
		err := t.prepareSteer(ctx, waiting, s)
		if err == nil {
			t.steering.mu.Lock()
			defer t.steering.mu.Unlock()
			t.steering.offered[waiting.ID] = s
			return s
		}
		if ctx.Err() == nil && isFinal(err) {
			err = t.drop(ctx, waiting, describe(err))
		}
		if release(); err != nil && !errors.Is(err, db.ErrNotWaiting) {
			return nil // No later one may overtake it.
		}
	}
	return nil
}

func (t *turn) prepareSteer(ctx context.Context, waiting db.Message, s *steer) error {
	c, err := t.Get(ctx, t.chatID)
	if err != nil {
		return err
	}
	m, err := t.openPost(ctx, c, waiting)
	if err == nil && m.plans() && !t.planning { // It must not be carried out, so it waits for a turn of its own.
		err = errBusy(c)
	}
	if s.input = t.newInput(m); err != nil || len(m.Files) == 0 {
		return err
	}
	defer s.files.Close()
	if err := t.fetchFiles(ctx, &s.input, c.Settings); err != nil {
		return err
	}
	return t.lease.Write(ctx, func(files *fleet.Write) error { return t.attach(ctx, &s.input, files) })
}

// deliverSteer stores that the CLI has a message which was offered to it.
func (t *turn) deliverSteer(id string) {
	t.steering.mu.Lock()
	s := t.steering.offered[id]
	delete(t.steering.offered, id)
	t.steering.mu.Unlock()
	if s == nil {
		return
	}
	defer s.release()
	t.answer.Restart()
	m := s.message.posted
	m.Status, m.Turn = db.Started, t.record.Number
	if err := t.dequeue(t.ctx, m, event.MessageDelivered{ID: id, Steered: true, Message: s.message.Text, Files: s.paths}); err != nil {
		t.cancel(err)
	}
	for _, notice := range s.message.Notices {
		t.events.Emit(notice)
	}
}

// releaseSteers gives back to the queue what the CLI has not taken.
func (t *turn) releaseSteers() {
	t.steering.mu.Lock()
	defer t.steering.mu.Unlock()
	for _, unused := range t.steering.offered {
		if _, ok := t.steering.unwanted.Load(unused.message.posted.Seq); ok {
			_ = t.drop(t.ctx, unused.message.posted, nil) // If this fails, the message is still listed as waiting.
		}
		unused.release()
	}
	clear(t.steering.offered)
}
