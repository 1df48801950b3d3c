package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// A user keeps up to maxChats chats, each for up to maxTurns turns.
const (
	maxChats = 3
	maxTurns = 20
)

// A ledger is what the server has acknowledged of one chat.
type ledger struct {
	*berth.Chat
	events      []event.Event
	files       map[string]string         // as they are known to be now
	checkpoints map[int]map[string]string // by turn
}

func (l *ledger) note(e event.Event) {
	l.events = append(l.events, e)
	if _, ok := e.Data.(event.TurnFinished); ok {
		l.checkpoints[e.Turn] = maps.Clone(l.files)
	}
}

// audit checks the chat against the ledger. It returns only the error of a request.
func (l *ledger) audit(ctx context.Context, t *testing.T) error {
	log := make(map[int64]string)
	var turns int
	var running bool
	for e, err := range l.Events(ctx, 0) {
		if err != nil {
			return err
		}
		_, starts := e.Data.(event.TurnStarted)
		_, ends := e.Data.(event.TurnFinished)
		if starts {
			turns++
		}
		if log[e.Seq] = marshal(e); e.Seq != int64(len(log)) || e.Turn != turns || starts == running {
			t.Errorf("chat %s: out of place: %s", l.ID, log[e.Seq])
		}
		running = !ends
	}
	if running {
		t.Errorf("chat %s: turn %d has no end", l.ID, turns)
	}
	for _, e := range l.events {
		if log[e.Seq] != marshal(e) {
			t.Errorf("chat %s: the log has %q in place of %s", l.ID, log[e.Seq], marshal(e))
		}
	}
	for turn, files := range l.checkpoints {
		for name, want := range files {
			f, err := l.OpenFileAt(ctx, name, turn)
			if err != nil {
				return fmt.Errorf("%s of turn %d: %w", name, turn, err)
			}
			got, err := io.ReadAll(f)
			if err := errors.Join(err, f.Close()); err != nil {
				return err
			}
			if string(got) != want {
				t.Errorf("chat %s: %s of turn %d holds %.40q, want %.40q", l.ID, name, turn, got, want)
			}
		}
	}
	return nil
}

// A user does one thing after another to its own chats.
type user struct {
	*soak
	t     *testing.T
	r     *rand.Rand
	chats []*ledger
	done  map[string]int

	// Of the step under way:
	ctx    context.Context
	killed func() bool
}

type action struct {
	name string
	do   func(*user, *ledger) error
}

var actions = []action{
	{"text", (*user).text}, {"text", (*user).text}, {"command", (*user).command}, {"command", (*user).command},
	{"write", (*user).write}, {"write", (*user).write}, {"cancel", (*user).cancel}, {"disconnect", (*user).disconnect},
	{"killed CLI", (*user).killCLI}, {"fork", (*user).fork},
}

func (u *user) work(end time.Time) {
	for time.Now().Before(end) && !u.t.Failed() {
		switch {
		case len(u.chats) > maxChats || len(u.chats) > 0 && len(u.chats[0].checkpoints) > maxTurns:
			u.step(action{"audit", (*user).retire}, u.chats[0])
		case len(u.chats) == 0 || u.r.IntN(12) == 0:
			u.step(action{"chat", (*user).create}, nil)
		default:
			u.step(actions[u.r.IntN(len(actions))], u.chats[u.r.IntN(len(u.chats))])
		}
	}
	for len(u.chats) > 0 && !u.t.Failed() {
		u.step(action{"audit", (*user).retire}, u.chats[0])
	}
}

// step takes an action. Only a kill of the server excuses an error; and of
// refusals only that of a server which is starting.
func (u *user) step(a action, l *ledger) {
	u.killed = u.awaitUp()
	ctx, cancel := context.WithTimeout(u.t.Context(), 5*time.Minute)
	defer cancel()
	u.ctx = ctx
	err := a.do(u, l)
	if problem, refused := errors.AsType[*berth.Error](err); err == nil {
		u.done[a.name]++
	} else if refused && problem.Status != http.StatusServiceUnavailable || !u.killed() || ctx.Err() != nil {
		u.t.Errorf("%s: %v", a.name, err)
	}
}

func (u *user) create(*ledger) error {
	clis := []berth.CLI{berth.Codex, berth.Codex, berth.Codex, berth.Claude, berth.Claude, berth.Claude, berth.Gemini} // which is slow to start
	chat, err := u.client.NewChat(u.ctx, berth.ChatOptions{CLI: clis[u.r.IntN(len(clis))]})
	if err == nil {
		u.chats = append(u.chats, &ledger{Chat: chat, files: map[string]string{}, checkpoints: map[int]map[string]string{}})
	}
	return err
}

func (u *user) retire(l *ledger) error {
	if err := l.audit(u.ctx, u.t); err != nil {
		return err
	}
	u.chats = u.chats[1:]
	return l.Delete(u.ctx)
}

func (u *user) fork(l *ledger) error {
	turns := append(slices.Sorted(maps.Keys(l.checkpoints)), 0)
	turn := turns[u.r.IntN(len(turns))]
	chat, err := l.Fork(u.ctx, berth.ForkOptions{Turn: &turn})
	if err != nil {
		return err
	}
	fork := &ledger{Chat: chat, files: map[string]string{}, checkpoints: maps.Clone(l.checkpoints)}
	fork.events = slices.DeleteFunc(slices.Clone(l.events), func(e event.Event) bool { return e.Turn > turn })
	maps.Copy(fork.files, l.checkpoints[turn])
	maps.DeleteFunc(fork.checkpoints, func(n int, _ map[string]string) bool { return n > turn })
	u.chats = append(u.chats, fork)
	return nil
}

func (u *user) write(l *ledger) error {
	name, content := fmt.Sprint("written", u.r.IntN(2)), strings.Repeat(fmt.Sprintln(u.r.Uint64()), 1+u.r.IntN(10_000))
	delete(l.files, name)
	err := l.WriteFile(u.ctx, name, strings.NewReader(content))
	if err == nil {
		l.files[name] = content
	}
	return err
}

func (u *user) text(l *ledger) error {
	return u.follow(l, l.Send(u.ctx, []string{"TEXT", "THINK", "FAST 500", "SLOW 5"}[u.r.IntN(4)]), "completed", nil)
}

func (u *user) command(l *ledger) error {
	mark := fmt.Sprint(u.r.Uint64())
	delete(l.files, "made")
	return u.follow(l, l.Send(u.ctx, "SHELL printf "+mark+" > made"), "completed", func(e event.Event) error {
		if end, ok := e.Data.(event.TurnFinished); ok && end.Status == event.Completed {
			l.files["made"] = mark
		}
		return nil
	})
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
	return u.follow(l, l.Send(u.ctx, "SLOW 5000"), "cancelled", u.atEvent(func() error { return l.Cancel(u.ctx) }))
}

func (u *user) killCLI(l *ledger) error {
	struck := false
	return u.follow(l, l.Send(u.ctx, "SLOW 5000"), "cli_crashed", func(e event.Event) error {
		if _, ok := e.Data.(event.TextDelta); !ok || struck {
			return nil
		}
		if struck = true; u.sandboxed() == 0 && !u.killed() {
			return errors.New("the census does not see a sandbox's processes")
		}
		_, err := l.Exec(u.ctx, berth.Command{Cmd: "sh", Args: []string{"-c", "kill -9 -1"}}, berth.Stdio{})
		return err
	})
}

var errHangUp = errors.New("the user hangs up")

func (u *user) disconnect(l *ledger) error {
	err := u.follow(l, l.Send(u.ctx, "SLOW 10"), "completed", u.atEvent(func() error { return errHangUp }))
	if !errors.Is(err, errHangUp) {
		return err
	}
	last := l.events[len(l.events)-1]
	if _, ended := last.Data.(event.TurnFinished); ended {
		return nil
	}
	return u.follow(l, l.Follow(u.ctx, last.Seq), "completed", nil)
}

// follow notes a turn's events, and checks its status or the code of its failure.
// each, if given, sees them first.
func (u *user) follow(l *ledger, events iter.Seq2[event.Event, error], want string, each func(event.Event) error) error {
	for e, err := range events {
		if err != nil {
			return err
		}
		if each != nil {
			err = each(e)
		}
		l.note(e)
		if end, ok := e.Data.(event.TurnFinished); ok {
			got := cmp.Or(cmp.Or(end.Error, new(event.Failure)).Code, string(end.Status))
			if got != want && (got != "server_stopped" || !u.killed()) || end.SnapshotID == "" {
				u.t.Errorf("chat %s of %s: want %s and a checkpoint, got %s", l.ID, l.CLI, want, marshal(e))
			}
			return err
		}
		if err != nil {
			return err
		}
	}
	return berth.ErrUnfinished
}
