package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/chat/typed"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/space"
)

// A turn is the work on one message, from admission to turn.finished. Once it has begun, it runs in its own goroutine.
type turn struct {
	*Service
	chatKey, chatID string
	ctx             context.Context // outlives the request that began it
	cancel          context.CancelCauseFunc
	done            chan struct{}
	stuck           chan struct{}           // closed if the turn's end cannot be stored because the disk is full
	ref             atomic.Pointer[TurnRef] // identifies the turn for Cancel; Number is zero until it begins
	calls           atomic.Pointer[call.Board]
	modelCalls      atomic.Int64
	claims          *call.Claims
	cli             atomic.Pointer[cli]
	steering        steering
	stopwatch       *stopwatch
	planning        bool // Its message is in plan mode.

	waiting
	input
	lease  *fleet.Lease // nil while it is paused
	unlink func() bool  // stops the lease's end from cancelling the turn
	chat   Chat
	record db.Turn
	driver driver.Driver
	events *eventlog.Writer
	meter  *account.Meter
	timing timing
	models modelAccess

	prompted  bool                   // The CLI has been given the message, so any prompt is a further one.
	result    driver.Result          // of the last prompt
	delivery  atomic.Pointer[func()] // see [turn.deliver]
	delivered atomic.Bool            // The log says that the agent has got the posted message.
	answer    typed.Answer
	images    []driver.Image // of the message
	timeLeft  time.Duration
}

// newTurn returns a turn that can be cancelled, and must be released.
func (s *Service) newTurn(ctx context.Context, c Chat, m Message, w *stopwatch) *turn {
	sentAs := m.ID
	if m.Unnamed {
		sentAs = ""
	}
	t := &turn{
		Service: s, chatKey: c.Key, chatID: c.ID, done: make(chan struct{}), stuck: make(chan struct{}), timing: timing{began: time.Now()},
		claims: call.NewClaims(sentAs), steering: steering{arrived: make(chan struct{}, 1), offered: make(map[string]*steer)},
		planning: m.plans(), stopwatch: w, chat: c, input: s.newInput(m), driver: s.clis.Driver(c.CLI),
	}
	t.ctx, t.cancel = context.WithCancelCause(w.context(context.WithoutCancel(ctx)))
	t.ref.Store(&TurnRef{IdempotencyKey: m.IdempotencyKey, MessageID: m.ID})
	s.register(t)
	return t
}

// hold makes a lease the turn's. Whatever cancels that cancels the turn.
func (t *turn) hold(lease *fleet.Lease) {
	t.lease, t.unlink = lease, context.AfterFunc(lease.Context(), func() { t.cancel(errCancelled) })
}

func (t *turn) release() {
	if t.lease != nil {
		t.lease.Release()
	}
	t.cancel(nil)
	t.claims.Close()
	t.unregister(t)
	if t.disown != nil {
		t.disown()
	}
	close(t.done)
}

func (t *turn) run() {
	defer t.release()
	err := t.converse()
	if errors.Is(err, errShutdown) && t.message.posted.ID != "" && !t.delivered.Load() {
		err = errHandedOver
	}
	if t.paused.Load() && !errors.Is(err, errHandedOver) { // It ends with no live sandbox.
		t.cancel(err)
		var refused error
		if t.lease, refused = t.cfg.Fleet.Acquire(context.WithoutCancel(t.ctx), t.chat.SandboxID, fleet.Manage); refused != nil {
			err = errHandedOver
		}
	}
	if errors.Is(err, errHandedOver) {
		t.calls.Load().Abandon()
		t.events.Flush()
		return
	}
	t.calls.Load().Close(call.ReasonFor(fault.Code(err)))
	t.claims.Close() // before the end is seen, so that a claim after it is refused
	t.events.Flush()
	t.end(err)
}

// end saves the files, and stores the turn's last event. err is why the work stopped.
func (t *turn) end(err error) {
	if cause := context.Cause(t.ctx); err == nil && cause != nil && fault.Code(cause) == "" {
		err = cause // The CLI finished, but some of its events could not be stored.
	}
	if breach := cmp.Or(t.lease.Breach(), t.events.Overflow()); breach != nil && !errors.Is(err, errCancelled) {
		err = breach // The exceeded limit is the real cause of any error from the CLI.
	}
	finished := event.TurnFinished{Status: event.Completed, Usage: t.usage(), Context: t.result.Context}
	switch {
	case errors.Is(err, errCancelled):
		finished.Status = event.Cancelled
	case err != nil:
		finished.Status, finished.Error, finished.FinishReason = event.Failed, describe(err), finishReason(err)
	default:
		finished.Result = t.answer.Value()
	}
	end := eventlog.Ending{Finished: finished, Outcome: db.Outcome{Remembered: t.result.Remembered && !wasRefused(finished) && !t.owesAnswers()}}
	if cli := t.cli.Load(); cli != nil {
		end.Outcome.Diagnostics = cli.diagnostics.Take()
	}
	_ = t.endWithFiles(context.WithoutCancel(t.ctx), t.chat, t.record, t.lease, &end, func() error {
		if t.lease.Instance != nil {
			t.lease.BreachReported.Store(t.lease.Breach() != nil && end.Finished.Error != nil)
		}
		if running := t.Handle(t.chat).Supervisor(); running != nil { // before the end is seen, so that a request then waits for them
			running.RetryFailed()
		}
		end.Outcome.Timeline, _ = t.stopwatch.take()
		t.report(end.Finished) // before the end is seen, so that the usage then has this turn
		t.finish(end)
		return nil
	})
	t.exportTrace(context.WithoutCancel(t.ctx), t.chat, t.record, end)
}

func finishReason(err error) event.FinishReason {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure.Finish
	}
	return ""
}

func (t *turn) notice(level event.Level, format string, args ...any) {
	t.events.Emit(event.Notice{Level: level, Text: fmt.Sprintf(format, args...)})
}

// finish stores the turn's end. The chat stays busy until that succeeds, so it retries until the server stops;
// after that, [Service.Recover] ends the turn at the next start.
func (t *turn) finish(end eventlog.Ending) {
	t.lease.Finish()
	markStuck := sync.OnceFunc(func() {
		t.lease.Refuse(space.ErrFull)
		close(t.stuck)
	})
	for {
		err := t.meter.Flush()
		if err == nil {
			err = t.events.Finish(context.WithoutCancel(t.ctx), end)
		}
		if err == nil {
			return
		}
		slog.Error("cannot store the end of a turn", "chat", t.chat.ID, "turn", t.record.Number, "error", err)
		if errors.Is(err, syscall.ENOSPC) {
			markStuck()
		}
		select {
		case <-time.After(time.Second):
		case <-t.halt:
			return
		}
	}
}

// describe converts an error into a failure that is safe to show a client. It logs unexpected errors.
func describe(err error) *event.Failure {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return &event.Failure{Code: f.Code, Message: f.Message}
	}
	if errors.Is(err, syscall.ENOSPC) {
		return &event.Failure{Code: "disk_full", Message: "The server's disk is full."}
	}
	if inside, ok := errors.AsType[*sandbox.Error](err); ok {
		return &event.Failure{Code: "sandbox_error", Message: "In the sandbox: " + inside.Message + "."}
	}
	slog.Error("a turn failed in berth itself", "error", err)
	return &event.Failure{Code: "internal", Message: "The server failed. Its log has the cause."}
}
