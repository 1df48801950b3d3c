package chat

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat/recap"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/phase"
	"github.com/berth/berth/internal/sandbox/gateway"
)

// converse has the CLI work on the message until it is done, with pauses while it waits for a person.
func (t *turn) converse() error {
	t.events.Limit(t.cfg.TurnOutput, fault.Failed.New("output_limit", "The turn reached its limit of %d MB of events (--turn-output).", t.cfg.TurnOutput/1e6))
	t.timeLeft = t.timeLimit()
	for {
		if t.paused.Load() {
			if err := t.resume(); err != nil {
				return err
			}
		}
		if err := t.install(); err != nil {
			return err
		}
		if err := t.work(); !errors.Is(err, errPause) {
			return err
		}
		if err := t.pause(); err != nil {
			return err
		}
	}
}

// install waits until this machine has the chat's CLI. The turn's limits on time and silence do not count that.
func (t *turn) install() error {
	defer phase.Begin(t.ctx, phase.Starting, "")()
	return t.cfg.Installer.Ensure(t.ctx, t.chat.CLI, func(text string) { t.notice(event.Info, "%s", text) })
}

// work prompts the CLI, within the turn's limits, until the turn is to end or to pause.
func (t *turn) work() error {
	ctx, stop := context.WithCancelCause(t.ctx)
	silence := cmp.Or(t.chat.Settings.StallTimeout, t.cfg.StallTimeout)
	stalled := fault.Failed.New("cli_stalled", "%s stalled: nothing came from it or the model for %s.", t.chat.CLI, silence)
	stall := newStallTimer(silence, driver.ToolTimeout+t.callTimeout(t.chat), t.events.Waiting, func() { t.cancel(stalled) })
	defer stall.stop()
	guarded := t.chat.Settings.guarded()
	emit := func(data event.Data) {
		if !t.suspended.Load() {
			stall.reset()
			t.timing.note(data)
			t.commands.note(data, guarded)
			t.answer.Note(data)
			t.events.Emit(data)
		}
	}
	t.furnish(ctx, t.chat, t.lease)
	permit := t.lease.Link.Permit(t.grant(emit, stall.reset), t.callHandler())
	defer t.asking.Wait()
	defer permit.Close()
	defer t.closeMirror()
	limit, suspended := t.timeLimit(), make(chan []string)
	go func() { suspended <- t.watch(ctx, stop, limit, stall) }()

	var prompt *driver.Prompt
	var err error
	if t.message.compact {
		err = t.compact(ctx, permit, emit)
	} else {
		prompt, err = t.firstPrompt(ctx)
	}
	for prompt != nil && err == nil {
		if err = t.send(ctx, permit, *prompt, emit); err == nil || errors.Is(err, errSteered) {
			prompt, err = t.nextPrompt(ctx, err != nil)
		}
	}
	if err != nil && fault.Code(err) == "" { // An interrupted read returns a bare error, so add the reason why the turn was stopped.
		err = errors.Join(context.Cause(ctx), err)
	}
	stop(err)
	calls := <-suspended
	if t.untold = append(t.untold, calls...); calls != nil {
		return errPause
	}
	return err
}

// firstPrompt returns the turn's message, or after a pause the answers that the turn has waited for.
func (t *turn) firstPrompt(ctx context.Context) (*driver.Prompt, error) {
	if t.prompted {
		return t.tellAnswers(ctx)
	}
	t.announce()
	if t.message.posted.ID != "" {
		t.delivery.Store(new(func() {
			t.events.Emit(event.MessageDelivered{ID: t.message.posted.ID})
			_ = t.events.Sync() // A failure cancels the turn.
			t.delivered.Store(true)
		}))
	}
	notes, err := t.interruptedCalls(ctx)
	t.prompt.Context = strings.TrimSpace(notes + "\n" + t.prompt.Context)
	return &t.prompt, err
}

// nextPrompt returns what the CLI is to be given when it has done with a prompt or was interrupted, or nil if the turn is complete.
func (t *turn) nextPrompt(ctx context.Context, interrupted bool) (*driver.Prompt, error) {
	if s := t.nextSteer(ctx); s != nil {
		if t.needsNewMirror(s) {
			t.closeMirror()
		}
		t.delivery.Store(new(func() { t.deliverSteer(s.message.ID) }))
		return &s.prompt, nil
	}
	switch {
	case interrupted: // for a message that has been withdrawn since
		return &driver.Prompt{Message: "Go on."}, nil
	case len(t.untold) > 0 && t.calls.Load().Busy():
		t.idleSince = time.Now()
		return nil, errPause
	case len(t.untold) > 0:
		return t.tellAnswers(ctx)
	}
	return t.review()
}

// send gives the CLI one of the turn's prompts, and returns when it has done with that.
func (t *turn) send(ctx context.Context, permit *gateway.Permit, prompt driver.Prompt, emit func(event.Data)) error {
	if t.prompt = prompt; t.chat.Settings.guarded() {
		t.prompt.Approve = t.commands.through(t.approve)
	}
	if !t.prompted {
		t.images = prompt.Images
	} else if t.chat.Remembered < t.record.Number { // The recap has only the text.
		t.prompt.Images = slices.Concat(t.images, prompt.Images)
	}
	if t.chat.Settings.Tools.Questions {
		t.prompt.Ask = t.askLater
	}
	return t.withSteering(ctx, emit, func(ctx context.Context, emit func(event.Data)) error {
		result, err := t.ask(ctx, permit, emit)
		if err == nil || result.Remembered {
			t.deliver()
		}
		t.delivery.Store(nil)
		result.Context = cmp.Or(result.Context, t.result.Context)
		t.result, t.prompted = result, true
		if result.Remembered {
			t.chat.Remembered = t.record.Number
		} else {
			t.chat.Remembered = min(t.chat.Remembered, t.record.Parent)
		}
		return err
	})
}

// deliver stores, once, that the agent has got the posted message that the prompt carries, if any. It runs before the first
// model call, which is the last moment at which a crash leaves the message without effect.
func (t *turn) deliver() {
	if store := t.delivery.Swap(nil); store != nil {
		(*store)()
	}
}

// attempt runs the prompt once in the CLI. earlier is a recap of what the CLI's session lacks.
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
	t.shape(&prompt)
	prompt.Effort = cmp.Or(t.message.Effort, t.chat.Settings.Effort)
	prompt.ModelCalls = t.modelCalls.Load
	permit.ForgetFailure()
	running := t.cli.Load()
	result, err := session.Turn(ctx, prompt, func(data event.Data) {
		if _, isNotice := data.(event.Notice); !isNotice {
			running.worked.Store(true)
		}
		emit(data)
	})
	result, err = t.leaveMirror(ctx, result, err)
	if used := permit.ContextUsed(); used > 0 && result.Context == (event.Context{}) && !prompt.Compact {
		result.Context = event.Context{UsedTokens: used, MaxTokens: driver.Options{}.AssumedContext()}
	}
	if size := t.models.target.ContextSize; size > 0 && result.Context.MaxTokens > 0 { // A CLI gives the size that it assumes, or a part of that.
		result.Context.MaxTokens = size
	}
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

// announce emits what the client should know before the work begins.
func (t *turn) announce() {
	for _, notice := range t.message.Notices {
		t.events.Emit(notice)
	}
	if s := t.chat.Settings; t.record.Number == 1 && s.Inheritance != nil && s.Inheritance.PassedOver != 0 {
		t.notice(event.Warning, "Version %d of the agent %s could not be built, so this chat has version %d.", s.Inheritance.PassedOver, s.Agent, s.AgentVersion)
	}
	if c := t.chat; t.record.Number == 1 && c.RequestedCLI != "" && c.RequestedCLI != c.CLI {
		t.notice(event.Info, "This sandbox's %s names %s, so that runs in place of the requested %s.", driver.MetadataPath, c.CLI, c.RequestedCLI)
	}
}
