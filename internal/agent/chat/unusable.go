package chat

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway"
)

// A session may have been written by another version of its CLI. This one may then refuse it, crash or hang, as it
// starts or at its first prompt. In each case the chat goes on in a new session, from a recap.

// resumeOrStart starts a CLI on the session of opts, or on a new one if that fails.
func resumeOrStart(ctx context.Context, d driver.Driver, box *sandbox.Sandbox, opts driver.Options) (driver.Session, error) {
	for tries := 1; ; tries++ {
		session, err := d.Start(ctx, box, opts)
		if err == nil || opts.Session == "" || ctx.Err() != nil {
			return session, err
		}
		fmt.Fprintln(opts.Diagnostics, err)
		if errors.Is(err, driver.ErrNoSession) || tries == 2 { // One crash may have another cause.
			opts.Session = ""
		}
	}
}

// unproven reports whether r was to resume the given session, and has not yet shown that it can work with it. r may be nil.
func (r *cli) unproven(session string) bool {
	return r != nil && session != "" && r.resumes == session && !r.worked.Load()
}

// attemptOrStartOver is [turn.attempt], but tries a new session if a resumed one gets nowhere.
func (t *turn) attemptOrStartOver(ctx context.Context, permit *gateway.Permit, earlier string, emit func(event.Data)) (driver.Result, error) {
	result, err := t.attempt(ctx, permit, earlier, emit)
	r, session, remembered := t.cli.Load(), t.chat.Session, t.chat.Remembered
	store := func(session string) error {
		t.chat.Session, t.chat.Remembered = session, remembered
		return t.cfg.DB.SetSession(context.WithoutCancel(ctx), t.chat.Key, session, remembered)
	}
	switch code := fault.Code(err); {
	case !r.unproven(session), errors.Is(err, driver.ErrServerFailed):
	case code == "cli_stalled": // That has ended this turn, so it is the next that starts over.
		err = errors.Join(err, store(""))
	case (code == "cli_crashed" || code == "cli_error") && r.err == nil:
		t.lease.SetResident(nil)
		t.chat.Session = ""
		if result, err = t.attempt(ctx, permit, earlier, emit); err != nil && !t.cli.Load().worked.Load() { // The session was not at fault.
			t.lease.SetResident(nil)
			result.Remembered, err = false, errors.Join(err, store(session))
		}
	}
	return result, err
}
