package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat/recap"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/space"
)

// A turn is the work on one message, from admission to turn.finished. Once it has begun, it runs in its own goroutine.
type turn struct {
	*Service
	chatKey string
	ctx     context.Context // outlives the request that began it
	cancel  context.CancelCauseFunc
	begun   chan struct{} // closed once events is set
	done    chan struct{}
	stuck   chan struct{}           // closed if the turn's end cannot be stored because the disk is full
	ref     atomic.Pointer[TurnRef] // identifies the turn for Cancel; Number is zero until it begins
	calls   atomic.Pointer[call.Board]
	claims  *call.Claims
	cli     atomic.Pointer[cli]

	lease   *fleet.Lease
	chat    Chat
	message Message
	prompt  driver.Prompt
	record  db.Turn
	driver  driver.Driver
	events  *eventlog.Writer
	timing  timing
	files   *space.Spool // the message's attachments, until the turn begins
	keys    model.Keys   // the tenant's own model keys
}

// newTurn returns a turn that can be cancelled, and must be released.
func (s *Service) newTurn(ctx context.Context, c Chat, m Message) *turn {
	t := &turn{
		Service: s, chatKey: c.Key, begun: make(chan struct{}), done: make(chan struct{}), stuck: make(chan struct{}), timing: timing{began: time.Now()},
		claims: call.NewClaims(m.ID),
		chat:   c, message: m, prompt: driver.Prompt{Message: m.Text}, driver: s.clis.Driver(c.CLI), files: s.cfg.Fleet.NewSpool(),
	}
	if strings.TrimSpace(m.Text) == "" {
		t.prompt.Message = "See the attached files."
	}
	t.ctx, t.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	t.ref.Store(&TurnRef{IdempotencyKey: m.IdempotencyKey, MessageID: m.ID})
	s.register(t)
	return t
}

func (t *turn) release() {
	if t.lease != nil {
		t.lease.Release()
	}
	t.cancel(nil)
	t.claims.Close()
	t.unregister(t)
	close(t.done)
}

func (t *turn) run() {
	defer t.release()
	close(t.begun)

	result, err := t.converse()
	t.events.Flush()
	if cause := context.Cause(t.ctx); err == nil && cause != nil && fault.Code(cause) == "" {
		err = cause // The CLI finished, but some of its events could not be stored.
	}
	if breach := cmp.Or(t.lease.Breach(), t.events.Overflow()); breach != nil && !errors.Is(err, errCancelled) {
		err = breach // The exceeded limit is the real cause of any error from the CLI.
	}
	finished := event.TurnFinished{Status: event.Completed, Usage: result.Usage}
	switch {
	case errors.Is(err, errCancelled):
		finished.Status = event.Cancelled
	case err != nil:
		finished.Status, finished.Error, finished.FinishReason = event.Failed, describe(err), finishReason(err)
	}
	end := eventlog.Ending{Finished: finished, Outcome: db.Outcome{Remembered: result.Remembered && !wasRefused(finished)}}
	if cli := t.cli.Load(); cli != nil {
		end.Outcome.Diagnostics = cli.diagnostics.Take()
	}
	_ = t.endWithFiles(context.WithoutCancel(t.ctx), t.chat, t.record, t.lease, &end, func() error {
		t.lease.BreachReported.Store(t.lease.Breach() != nil && end.Finished.Error != nil)
		if running := t.supervisor(t.chat); running != nil { // before the end is seen, so that a request then waits for them
			running.RetryFailed()
		}
		t.finish(end)
		return nil
	})
	t.report(end.Finished)
}

// converse has the CLI work on the message, within the turn's limits.
func (t *turn) converse() (driver.Result, error) {
	timeLimit := cmp.Or(t.chat.Settings.TurnTimeout, t.cfg.TurnTimeout)
	ctx, cancel := context.WithTimeoutCause(t.ctx, timeLimit, fault.Failed.New("turn_timeout", "The turn reached its time limit of %s.", timeLimit))
	defer cancel()
	t.events.Limit(t.cfg.TurnOutput, fault.Failed.New("output_limit", "The turn reached its limit of %d MB of events (--turn-output).", t.cfg.TurnOutput/1e6))
	silence := cmp.Or(t.chat.Settings.StallTimeout, t.cfg.StallTimeout)
	stalled := fault.Failed.New("cli_stalled", "%s stalled: nothing came from it or the model for %s.", t.chat.CLI, silence)
	stall := newStallTimer(silence, driver.ToolTimeout+t.callTimeout(t.chat), t.events.Waiting, func() { t.cancel(stalled) })
	defer stall.stop()
	emit := func(data event.Data) {
		stall.reset()
		t.timing.note(data)
		t.events.Emit(data)
	}
	t.furnish(ctx, t.chat, t.lease)
	permit := t.lease.Link.Permit(t.grant(emit, stall.reset), t.callHandler())
	defer permit.Close()
	// A CLI that waits for an answer may ignore an interrupt, so end the pending calls as soon as ctx ends.
	endCalls := func() { t.calls.Load().Close(call.ReasonFor(fault.Code(context.Cause(ctx)))) }
	defer endCalls()
	defer context.AfterFunc(ctx, endCalls)()

	t.announce()
	notes, err := t.interruptedCalls(ctx)
	if err != nil {
		return driver.Result{}, errors.Join(context.Cause(ctx), err)
	}
	if t.prompt.Context = strings.TrimSpace(notes + "\n" + t.prompt.Context); t.chat.Settings.guarded() {
		t.prompt.Approve = t.approve
	}
	result, err := t.ask(ctx, permit, emit)
	if err != nil && fault.Code(err) == "" { // An interrupted read returns a bare error, so add the reason why the turn was stopped.
		err = errors.Join(context.Cause(ctx), err)
	}
	return result, err
}

// attempt runs the turn once in the CLI. earlier is a recap of the turns that the CLI's session lacks.
func (t *turn) attempt(ctx context.Context, permit *gateway.Permit, earlier string, emit func(event.Data)) (driver.Result, error) {
	remembered := t.chat.Remembered
	session, err := t.openSession(ctx)
	if err == nil && t.chat.Remembered != remembered { // The session was lost.
		earlier, err = t.recap(ctx, t.chat.Remembered, recap.Options{})
	}
	if err != nil {
		return driver.Result{}, err
	}
	prompt := t.prompt
	prompt.Context = strings.TrimSpace(earlier + "\n" + prompt.Context)
	permit.ForgetFailure()
	result, err := session.Turn(ctx, prompt, emit)
	// A CLI may reword the provider's error, or even call the turn a success.
	if failure := permit.Failure(); failure != nil && (err == nil || fault.Code(err) == "cli_error") {
		result.Remembered = result.Remembered && (err != nil || finishReason(failure) == event.Length)
		err = failure
	}
	if fault.Code(err) == "cli_stalled" {
		t.lease.SetResident(nil)
	}
	return result, err
}

func finishReason(err error) event.FinishReason {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure.Finish
	}
	return ""
}

// announce emits what the client should know before the work begins.
func (t *turn) announce() {
	for _, notice := range t.message.Notices {
		t.events.Emit(notice)
	}
	if c := t.chat; t.record.Number == 1 && c.RequestedCLI != "" && c.RequestedCLI != c.CLI {
		t.notice(event.Info, "This sandbox's %s names %s, so that runs in place of the requested %s.", driver.MetadataPath, c.CLI, c.RequestedCLI)
	}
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
		err := t.events.Finish(context.WithoutCancel(t.ctx), end)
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
