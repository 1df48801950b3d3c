package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// A plan is what a turn is to do.
type plan struct {
	want     string                  // its status, or the code of its failure
	made     string                  // what its agent writes to the file "made", if anything
	attached string                  // the content of its attachment, if any
	redo     int                     // the turn that it regenerates, if any
	each     func(event.Event) error // if set, sees its events
}

func (u *user) mark() string { return fmt.Sprint(u.r.Uint64()) }

func (u *user) send(l *ledger, text string, p plan) error {
	m := berth.Message{ID: u.mark(), Text: text}
	if p.attached != "" {
		m.Files = []berth.Attachment{{Name: uploadName, Content: []byte(p.attached)}}
	}
	return u.follow(l, l.SendMessage(u.ctx, m), p)
}

func (u *user) text(l *ledger) error {
	return u.send(l, anyOf(u.r, "TEXT", "THINK", "FAST 500", "SLOW 5"), plan{want: "completed"})
}

func (u *user) command(l *ledger) error {
	mark := u.mark()
	return u.send(l, "SHELL printf "+mark+" > made", plan{want: "completed", made: mark})
}

func (u *user) attach(l *ledger) error {
	return u.send(l, "TEXT", plan{want: "completed", attached: u.content()})
}

// atEvent calls f at one of a turn's first events. The very first comes before the CLI has started.
func (u *user) atEvent(f func() error) func(event.Event) error {
	left := 1 + u.r.IntN(4)
	return func(event.Event) error {
		if left--; left == 0 {
			return f()
		}
		return nil
	}
}

func (u *user) cancel(l *ledger) error {
	return u.send(l, "SLOW 5000", plan{want: "cancelled", each: u.atEvent(func() error { return l.Cancel(u.ctx) })})
}

func (u *user) killCLI(l *ledger) error {
	struck := false
	return u.send(l, "SLOW 5000", plan{want: "cli_crashed", each: func(e event.Event) error {
		if _, ok := e.Data.(event.TextDelta); !ok || struck {
			return nil
		}
		if struck = true; u.sandboxed() == 0 && !u.killed() {
			return errors.New("the census does not see a sandbox's processes")
		}
		_, err := l.Exec(u.ctx, berth.Command{Cmd: "sh", Args: []string{"-c", "kill -9 -1"}}, berth.Stdio{})
		return err
	}})
}

var errHangUp = errors.New("the user hangs up")

func (u *user) disconnect(l *ledger) error {
	err := u.send(l, "SLOW 10", plan{want: "completed", each: u.atEvent(func() error { return errHangUp })})
	if !errors.Is(err, errHangUp) {
		return err
	}
	last := l.events[len(l.events)-1]
	if _, ended := last.Data.(event.TurnFinished); ended {
		return nil
	}
	return u.follow(l, l.Follow(u.ctx, last.Seq), plan{want: "completed"})
}

// follow notes a turn's events, and what they mean for the files.
func (u *user) follow(l *ledger, events iter.Seq2[event.Event, error], p plan) error {
	started := false
	defer func() {
		if !started {
			l.mayHaveStarted(p)
		}
	}()
	for e, err := range events {
		if err != nil {
			return err
		}
		if l.events = append(l.events, e); p.each != nil {
			err = p.each(e)
		}
		switch data := e.Data.(type) {
		case event.TurnStarted:
			started = true
			u.noteStart(l, e.Turn, data, p)
		case event.TurnFinished:
			u.noteEnd(l, e, data, p)
			return err
		}
		if err != nil {
			return err
		}
	}
	return berth.ErrUnfinished
}

func (l *ledger) mayHaveStarted(p plan) {
	if p.redo != 0 {
		l.mayReset(l.turns[p.redo].start)
	}
	if p.attached != "" {
		l.mayHaveUploaded(digestOf(p.attached))
	}
	if p.made != "" {
		l.mayWrite("made", digestOf(p.made))
	}
}

func (u *user) noteStart(l *ledger, turn int, start event.TurnStarted, p plan) {
	if p.redo != 0 {
		l.reset(l.turns[p.redo].start)
		l.line = l.line[:slices.Index(l.line, p.redo)]
	}
	if p.attached != "" && len(start.Files) != 1 {
		u.t.Errorf("chat %s: turn %d has the files %q, want one", l.ID, turn, start.Files)
	} else if p.attached != "" {
		u.noteUpload(l, start.Files[0], p.attached)
	}
	u.allowForLoss(l)
	past := pastTurn{messageID: start.MessageID}
	if !l.overfull { // To go back there would bring the ballast back.
		past.start = maps.Clone(l.now)
	}
	l.turns[turn], l.line = past, append(l.line, turn)
	if p.made != "" {
		l.mayWrite("made", digestOf(p.made))
	}
}

func (u *user) noteEnd(l *ledger, e event.Event, end event.TurnFinished, p plan) {
	got := cmp.Or(cmp.Or(end.Error, new(event.Failure)).Code, string(end.Status))
	cutShort := u.killed() && (got == "server_stopped" || got == "disk_limit" && l.overfull) // The files' failure comes first.
	if got != p.want && !cutShort || end.SnapshotID == "" && !l.overfull {
		u.t.Errorf("chat %s of %s: want %s and a checkpoint, got %s", l.ID, l.CLI, p.want, marshal(e))
	}
	past, changed := l.turns[e.Turn], []string{}
	switch {
	case got != p.want || p.made == "":
	case end.SnapshotID == "":
		l.edited("made", digestOf(p.made))
	default:
		l.stored("made", digestOf(p.made))
		changed = []string{"made"}
	}
	if got == p.want && past.hasStart() {
		past.changed = changed
	}
	if l.overfull = l.overfull && got != "completed"; !l.overfull {
		u.allowForLoss(l)
		l.reset(l.now)
		past.end, past.lastSeq = maps.Clone(l.now), e.Seq
	}
	l.turns[e.Turn] = past
}
