package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// An outbox posts the lines that are typed while the agent works, and knows when all that a run has sent is done.
type outbox struct {
	chat     *berth.Chat
	keys     keyboard
	flags    turnFlags // hold for what is typed too
	listener sync.WaitGroup
	stop     chan struct{} // ends the listener; nil if there is none

	mu      sync.Mutex
	waiting []string // the ids of the messages that the agent has yet to get
	turn    int      // the running turn, if it has a message of this run's
	closed  bool
}

// offer starts to post what is typed, if a person is there to type.
func (o *outbox) offer(ctx context.Context) {
	if ownsKeyboard() {
		fmt.Fprintln(os.Stderr, dim("type a message to queue it, or begin it with /steer or /interrupt"))
		o.listen(ctx)
	}
}

func (o *outbox) listen(ctx context.Context) {
	o.stop = make(chan struct{})
	o.listener.Go(func() {
		for {
			select {
			case line, open := <-o.keys.lines():
				if !open {
					return
				}
				if err := o.post(ctx, strings.Join(slices.Insert(o.keys.burst(), 0, line), "\n")); err != nil {
					fmt.Fprintln(os.Stderr, "berth: that message was not sent:", err)
				}
			case <-o.stop:
				return
			}
		}
	})
}

// stopListening reports whether the outbox was listening.
func (o *outbox) stopListening() bool {
	if o.stop == nil {
		return false
	}
	close(o.stop)
	o.listener.Wait()
	o.stop = nil
	return true
}

// paused leaves the keyboard to ask.
func (o *outbox) paused(ctx context.Context, ask func() error) error {
	if o.stopListening() {
		defer o.listen(ctx)
	}
	return ask()
}

func (o *outbox) post(ctx context.Context, typed string) error {
	p := berth.Post{Message: berth.Message{ID: rand.Text(), Text: strings.TrimSpace(typed), Mode: o.flags.mode}}
	if p.Text == "" {
		return nil
	}
	if command := strings.Fields(p.Text)[0]; command == "/steer" || command == "/interrupt" {
		p.WhenBusy, p.Text = event.WhenBusy(command[1:]), strings.TrimSpace(p.Text[len(command):])
	}
	if p.WhenBusy != event.Steer {
		p.Effort, p.OutputSchema = o.flags.effort, o.flags.schema
	}
	o.mu.Lock() // Held throughout, so that no event of the message comes before it is listed.
	defer o.mu.Unlock()
	if o.closed {
		return errors.New("the run has ended")
	}
	_, err := o.chat.Post(ctx, p)
	if err == nil {
		o.waiting = append(o.waiting, p.ID)
	}
	return err
}

// follow yields the events of the run's first turn, and then the chat's for as long as a typed message waits or runs.
func (o *outbox) follow(ctx context.Context, first iter.Seq2[event.Event, error]) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		var last int64
		pass := func(e event.Event, err error) bool {
			o.note(e, last == 0)
			last = e.Seq
			return yield(e, err) && err == nil && !o.closeIfDone()
		}
		for e, err := range first {
			if !pass(e, err) {
				return
			}
		}
		o.chat.Follow(ctx, last)(pass)
	}
}

func (o *outbox) note(e event.Event, first bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var taken string
	switch d := e.Data.(type) {
	case event.TurnStarted:
		taken = d.MessageID
	case event.MessageDelivered:
		taken = d.ID
	case event.MessageWithdrawn:
		o.waiting = slices.DeleteFunc(o.waiting, func(id string) bool { return id == d.ID })
	case event.TurnFinished:
		o.turn = 0
	}
	if first || slices.Contains(o.waiting, taken) {
		o.turn, o.waiting = e.Turn, slices.DeleteFunc(o.waiting, func(id string) bool { return id == taken })
	}
}

func (o *outbox) closeIfDone() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	done := o.turn == 0 && len(o.waiting) == 0
	o.closed = o.closed || done
	return done
}

// cancel takes back the typed messages, last first so that none moves up, and then stops the run's turn.
func (o *outbox) cancel(ctx context.Context) (err error) {
	o.mu.Lock()
	o.closed = true
	waiting, turn := slices.Clone(o.waiting), o.turn
	o.mu.Unlock()
	for _, id := range slices.Backward(waiting) {
		err = errors.Join(err, o.chat.CancelTurn(ctx, berth.CancelOptions{MessageID: id}))
	}
	if turn != 0 {
		err = errors.Join(err, o.chat.CancelTurn(ctx, berth.CancelOptions{Turn: turn}))
	}
	return err
}
