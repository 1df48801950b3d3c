package chat

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/phase"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

// maxLiveWait is the longest that a CLI is kept waiting for a person, whatever the idle time. It is also how long a silent command
// beside the wait is left to run. The CLIs' limit on an MCP tool is a little longer.
const maxLiveWait = driver.ToolTimeout

var (
	// errPause stops the work of a turn that only waits for a person.
	errPause = errors.New("the turn is pausing")
	// errHandedOver ends this server's part in a turn that the next one will go on with.
	errHandedOver = errors.New("the turn is left to the next server")
)

// waiting is what a turn needs in order to wait for a person.
type waiting struct {
	asking    sync.WaitGroup // the goroutines that are making calls
	untold    []string       // the calls whose ends the CLI does not wait for, and must be told
	granted   grants
	commands  commands
	suspended atomic.Bool // The CLI is being stopped, so what it says no longer counts.
	paused    atomic.Bool
	idleSince time.Time
	disown    func() // gives up the ownership that a pause has kept
}

func (t *turn) timeLimit() time.Duration {
	return cmp.Or(t.chat.Settings.TurnTimeout, t.cfg.TurnTimeout)
}

// watch stops a turn's work at its time limit, or when that has long been waiting for a person. Then it returns the calls that
// stay pending. If ctx ends for another reason it ends the calls, since a CLI that waits for an answer may ignore an interrupt.
func (t *turn) watch(ctx context.Context, stop context.CancelCauseFunc, limit time.Duration, stall *stallTimer) (suspended []string) {
	board := t.calls.Load()
	suspend := func() []string {
		return board.Suspend(func() {
			t.suspended.Store(true)
			t.idleSince = time.Now().Add(-stall.quiet())
			stop(errPause)
		})
	}
	for ctx.Err() == nil {
		waits, changed := board.WaitsForPerson()
		sleep, began := t.timeLeft, time.Now()
		var closing <-chan struct{}
		if waits {
			idleTime, busy := min(t.cfg.IdleTime, maxLiveWait), t.commands.any()
			if quiet := stall.quiet(); quiet >= maxLiveWait || !busy && (quiet >= idleTime || t.Draining()) {
				if suspended = suspend(); suspended != nil {
					return suspended
				}
			}
			if sleep = time.Second; !busy { // Nothing signals a command's end.
				sleep, closing = min(max(t.timeLeft, time.Second), idleTime-stall.quiet()), t.background.Done()
			}
		}
		select {
		case <-time.After(sleep):
		case <-changed:
		case <-closing:
		case <-ctx.Done():
		}
		spent := time.Since(began)
		if waits { // Only silence is free, or an agent could ask and go on working.
			spent = max(0, spent-stall.quiet())
		}
		if t.timeLeft -= spent; t.timeLeft <= 0 {
			stop(fault.Failed.New("turn_timeout", "The turn reached its time limit of %s.", limit))
		}
	}
	cause := context.Cause(ctx)
	if errors.Is(cause, errShutdown) {
		suspended = suspend()
	}
	if suspended == nil && !errors.Is(cause, errPause) {
		board.Close(call.ReasonFor(fault.Code(cause)))
	}
	return suspended
}

// pause stores that the turn waits, and lets go of its sandbox. This node stays the owner, since it has the turn's calls.
func (t *turn) pause() error {
	ctx := context.WithoutCancel(t.ctx)
	if err := cmp.Or(t.lease.Breach(), t.lease.Persist(ctx), t.meter.Flush(), t.storePause(ctx)); err != nil {
		return err
	}
	t.retain()
	t.paused.Store(true)
	t.unlink()
	t.lease.ReleaseIdle(t.idleSince)
	t.lease = nil
	return nil
}

// storePause ends the tools that were stopped with the CLI, but for those that await approval.
func (t *turn) storePause(ctx context.Context) error {
	calls, err := t.untoldCalls(ctx)
	if err != nil {
		return err
	}
	for _, id := range t.events.OpenTools() {
		switch {
		case slices.ContainsFunc(calls, func(c eventlog.Call) bool { return c.ToolID == id }):
		case t.commands.end(id):
			t.events.Emit(event.ToolFinished{ID: id, Output: "It was stopped before its end, since the turn paused.", IsError: true})
		default:
			t.events.Emit(event.ToolFinished{ID: id, Output: "The turn paused before this had a result."})
		}
	}
	return t.setPaused(ctx, true, event.TurnPaused{Calls: t.untold, Usage: t.usage()})
}

func (t *turn) setPaused(ctx context.Context, paused bool, data event.Data) error {
	t.storeTimeline()
	t.record.Paused = paused
	return t.log.Write(ctx, t.chatKey, []event.Data{data}, func(events []db.Event) error { return t.cfg.DB.SetPaused(ctx, t.record, events[0]) })
}

// retain keeps the sandbox this node's until the turn is released.
func (t *turn) retain() {
	if t.disown == nil {
		t.disown = t.cfg.Ownership.Retain(t.chat.SandboxID)
	}
}

// resume waits until a paused turn's calls have ended, and then for its sandbox, however long the server is busy.
func (t *turn) resume() error {
	ctx, stop := context.WithCancelCause(t.ctx)
	defer stop(nil)
	defer context.AfterFunc(t.background, func() { stop(errShutdown) })()
	began := time.Now()
	defer func() { t.timing.began = t.timing.began.Add(time.Since(began)) }()

	err := t.calls.Load().Resume(ctx)
	for retry := firstRetry; ctx.Err() == nil; retry = min(2*retry, lastRetry) {
		if err = t.wake(ctx); err == nil || isFinal(err) {
			break
		}
		waited := phase.Begin(ctx, phase.Queued, "capacity")
		select {
		case <-time.After(retry):
		case <-ctx.Done():
		}
		waited()
	}
	switch {
	case err == nil && t.paused.Load(), err != nil && ctx.Err() != nil:
		if err = context.Cause(ctx); errors.Is(err, errShutdown) {
			return errHandedOver
		}
		return err
	case err != nil || !t.record.Paused:
		return err
	}
	t.suspended.Store(false)
	return t.setPaused(context.WithoutCancel(ctx), false, event.TurnResumed{})
}

// wake gives a paused turn a live sandbox again.
func (t *turn) wake(ctx context.Context) (err error) {
	if _, t.models, err = t.checkMessage(ctx, t.chat, Message{Pair: t.message.Pair, Keys: t.message.Keys}); err != nil {
		return err
	}
	lease, err := t.cfg.Fleet.Acquire(t.chat.asUser(ctx), t.chat.SandboxID, fleet.Turn)
	if err != nil {
		return err
	}
	lease.Refuse(turnRunning{t, lease})
	if err := lease.Wake(ctx); err != nil {
		lease.Release()
		return err
	}
	lease.MarkUsed()
	t.hold(lease)
	t.paused.Store(false)
	if len(t.paths) == 0 { // Another server began the turn.
		err = t.listFiles(ctx, &t.input)
		if t.images = t.prompt.Images; err != nil && !t.prompted { // Once it has begun, the agent may have moved them.
			t.cancel(err)
		}
	}
	return nil
}

// checkPaused refuses a turn or a rewind, which has its lease, while one of the chat's turns is paused. It waits for one that is ending.
func (s *Service) checkPaused(ctx context.Context, c Chat) error {
	switch t := s.running(c.Key); {
	case t == nil || !t.paused.Load():
		return nil
	case t.ctx.Err() == nil:
		return turnRunning{turn: t}
	default:
		return t.wait(ctx)
	}
}
