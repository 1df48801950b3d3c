package chat

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/store"
)

// admit does all for which a message can be refused, and changes nothing. It leaves the sandbox acquired.
func (t *turn) admit(ctx context.Context) (err error) {
	wished, err := t.Changed(t.chat, t.message.Update)
	if err != nil {
		return err
	}
	t.driver = t.clis.Driver(t.chat.CLI)
	if err := cmp.Or(wished.checkSecrets(), wished.Settings.Tools.CheckPair(t.message.Pair), t.checkAccount(ctx)); err != nil {
		return err
	}
	if t.message.Redo != 0 {
		_, _, err := t.startOf(ctx, t.chat, t.message.Redo, t.message.DiscardUnsaved)
		if err = cmp.Or(err, t.checkAlone(ctx, t.chat)); err != nil {
			return err
		}
	}
	if err := t.acquireSandbox(ctx); err != nil {
		return err
	}
	return t.fetchFiles(ctx)
}

// acquireSandbox gets the sandbox, in place of any that the turn has.
func (t *turn) acquireSandbox(ctx context.Context) error {
	live, release, err := t.cfg.Fleet.Acquire(ctx, t.chat.SandboxID)
	if err == nil {
		t.releaseSandbox()
		t.live, t.releaseSandbox = live, release
	}
	return err
}

// displace admits the message, and then cancels the turn that is in its way.
func (t *turn) displace(ctx context.Context, running *claim) error {
	err := t.admit(ctx)
	if err == nil && t.message.Redo != 0 && !t.message.DiscardUnsaved {
		err = t.cfg.Fleet.Checkpoint(ctx, t.chat.SandboxID, func(_ store.Snapshot, err error) error { return fleet.Unsaved(err) })
	}
	if err != nil {
		return err
	}
	return running.stop(ctx)
}

// begin starts the turn, which takes over the claim; or it releases the claim.
func (t *turn) begin(ctx context.Context) (_ store.Turn, err error) {
	mine, m := t.claim, t.message
	ctx, cancel := context.WithCancelCause(ctx) // Cancel also ends a wait in the queue.
	defer cancel(nil)
	defer context.AfterFunc(mine.ctx, func() { cancel(context.Cause(mine.ctx)) })()
	defer func() {
		if t.events != nil {
			return
		}
		if err != nil && errors.Is(context.Cause(mine.ctx), errCancelled) {
			err = errCancelled // however the step that it cut short has put it
		}
		t.releaseSandbox() // before the claim, since whoever gets that may want its place
		mine.release()
	}()
	if t.chat, err = t.Reload(ctx, t.chat); err != nil {
		return store.Turn{}, err
	}
	if earlier, ok, err := t.repeated(ctx, t.chat, m); ok || err != nil {
		return earlier, err
	}
	mine.turn.Store(&TurnRef{IdempotencyKey: m.IdempotencyKey, MessageID: m.ID})
	if t.live == nil {
		err = t.admit(ctx)
	} else { // The turn that it has displaced may have ended the sandbox.
		err = t.acquireSandbox(ctx)
	}
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return store.Turn{}, err
	}
	mine.turn.Store(&TurnRef{Number: t.chat.Turns + 1, IdempotencyKey: m.IdempotencyKey, MessageID: m.ID})
	if err := t.commit(context.WithoutCancel(ctx)); err != nil {
		return store.Turn{}, err
	}
	t.openBoard()
	close(mine.settled)
	go t.run()
	return t.record, nil
}

// commit makes the changes that an admitted message brings, and stores its turn's first event.
// Only the server's own trouble can fail it, and then it takes those changes back.
func (t *turn) commit(ctx context.Context) (err error) {
	var undo []func() error
	defer func() {
		for _, step := range slices.Backward(undo) {
			if err == nil {
				return
			}
			if failure := step(); failure != nil {
				slog.Error("cannot take back a message that was refused", "chat", t.chat.ID, "error", failure)
			}
		}
	}()
	if t.message.Redo != 0 {
		undoRewind, err := t.rewindForRedo(ctx)
		if undo = append(undo, undoRewind); err != nil {
			return err
		}
	}
	if before := t.chat; t.message.Update != nil {
		if t.chat, err = t.Update(ctx, before, t.message.Update); err != nil {
			t.chat = before
			return err
		}
		undo = append(undo, func() error { return t.cfg.DB.UpdateChat(ctx, before.Chat) })
	}
	files := t.newWrite(t.chat.SandboxID, t.live.Sandbox)
	undo = append(undo, func() error {
		files.rollBack(ctx)
		return nil
	})
	paths, err := t.attach(ctx, files)
	if err != nil {
		return err
	}

	m := &t.message
	t.record = store.Turn{ChatKey: t.chat.Key, Number: t.chat.Turns + 1, Parent: t.chat.Head, FirstSeq: t.chat.LastSeq + 1, IdempotencyKey: m.IdempotencyKey, MessageID: m.ID}
	if t.record.Parent != 0 {
		m.History = nil
	}
	return t.saveStart(ctx, func(start store.Snapshot) (err error) {
		t.events, err = t.log.Begin(ctx, t.record, start, event.TurnStarted{Message: m.Text, Files: paths, MessageID: m.ID, History: m.History}, t.claim.cancel)
		return err
	})
}

// rewindForRedo takes the chat back to before the turn that the message replaces. It returns how to undo that, even with an error.
func (t *turn) rewindForRedo(ctx context.Context) (undo func() error, err error) {
	was, left := t.chat, store.Snapshot{}
	undo = func() error {
		if left.ID == "" {
			return nil
		}
		now, err := t.Reload(ctx, was)
		if err != nil {
			return err
		}
		head := store.Turn{Number: was.Head, Session: was.Session, Remembered: was.Remembered}
		_, err = t.cfg.Fleet.Replace(ctx, was.SandboxID, fleet.Replacement{DiscardUnsaved: true, Record: func(store.Snapshot) error {
			return t.log.Rewind(ctx, now.Chat, head, left.Checkpoint, store.Snapshot{})
		}})
		return err
	}
	to, files, err := t.startOf(ctx, was, t.message.Redo, t.message.DiscardUnsaved)
	if err != nil {
		return undo, err
	}
	t.stopWarm(was.SandboxID)
	live, err := t.cfg.Fleet.Replace(ctx, was.SandboxID, fleet.Replacement{
		DiscardUnsaved: t.message.DiscardUnsaved, Restart: true,
		Record: func(now store.Snapshot) error {
			err := t.log.Rewind(ctx, was.Chat, to, files.Checkpoint, now)
			if err == nil {
				left = now
			}
			return err
		},
	})
	if err == nil && live == nil { // It was stopped meanwhile, as when the server shuts down.
		err = fleet.ErrClosed
	}
	if err != nil {
		return undo, err
	}
	now, err := t.Reload(ctx, was)
	if err == nil {
		t.live, t.chat = live, now
	}
	return undo, err
}
