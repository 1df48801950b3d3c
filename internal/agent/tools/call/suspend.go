package call

import (
	"context"
	"time"

	"github.com/berth/berth/event"
)

const notYet = "The user has not answered yet. Do nothing more: you will be told when they have."

// Awaited reports whether whoever has asked waits for any call. changed is closed once that may no longer be so.
func (b *Board) Awaited() (awaited bool, changed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.pending {
		awaited = awaited || p.done != nil
	}
	return awaited, b.changed
}

// WaitsForPerson reports whether whoever has asked now waits for a person, and for no tool. changed is closed once that may no longer be so.
func (b *Board) WaitsForPerson() (_ bool, changed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.waitsForPersonLocked(), b.changed
}

func (b *Board) waitsForPersonLocked() (waits bool) {
	for _, p := range b.pending {
		if !p.Kind.ForPerson() {
			return false
		}
		waits = waits || p.done != nil
	}
	return waits
}

// Suspend does nothing unless [Board.WaitsForPerson]. Then it calls first, tells those who wait that there is no answer yet, and
// returns their calls, which stay pending. The board takes no new ones until [Board.Resume].
func (b *Board) Suspend(first func()) (ids []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.waitsForPersonLocked() {
		return nil
	}
	first()
	b.suspended = true
	for id, p := range b.pending {
		if p.done != nil {
			p.done(event.CallAnswered{ID: id, Reason: event.TurnEnded, Answer: event.Answer{Approved: new(false), Error: notYet}})
			ids, p.done = append(ids, id), nil
		}
	}
	return ids
}

// Busy reports whether any call is pending.
func (b *Board) Busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.pending) > 0
}

// Resume waits until every call has ended, and then takes new ones again.
func (b *Board) Resume(ctx context.Context) error {
	for {
		b.mu.Lock()
		busy, changed := len(b.pending) > 0, b.changed
		b.suspended = busy
		b.mu.Unlock()
		if !busy {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Restore makes a call pending that an earlier board has recorded. It expires when it always would have.
func (b *Board) Restore(c event.CallRequested) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.addLocked(Question{CallRequested: c}, time.Until(c.ExpiresAt), nil)
}

// Abandon closes a board for whose calls nobody waits, and leaves those to a later board.
func (b *Board) Abandon() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for _, p := range b.pending {
		p.expiry.Stop()
	}
	clear(b.pending)
}
