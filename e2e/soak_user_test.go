package e2e

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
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

// A user does one thing after another to its own chats.
type user struct {
	*soak
	entrance
	t     *testing.T
	r     *rand.Rand
	chats []*ledger
	done  map[string]int

	// Of the step under way:
	ctx   context.Context
	began faults
}

type action struct {
	name   string
	weight int
	do     func(*user, *ledger) error
}

var actions = []action{
	{"text", 2, (*user).text}, {"command", 4, (*user).command}, {"attachment", 2, (*user).attach},
	{"cancel", 1, (*user).cancel}, {"disconnect", 1, (*user).disconnect}, {"killed CLI", 1, (*user).killCLI},
	{"write", 4, (*user).write}, {"upload", 3, (*user).upload}, {"terminal", 4, (*user).edit}, {"look", 3, (*user).look},
	{"fork", 1, (*user).fork}, {"rewind", 2, (*user).rewind}, {"regeneration", 2, (*user).regenerate},
	{"refusal", 3, (*user).beRefused}, {"failed save", 1, (*user).overfill},
}

// errNotYet is the error of an action for which a chat has too little history.
var errNotYet = errors.New("the chat has no turn for that")

func anyOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (u *user) work(end time.Time) {
	var weighted []action
	for _, a := range actions {
		weighted = append(weighted, slices.Repeat([]action{a}, a.weight)...)
	}
	retire := action{name: "audit", do: (*user).retire}
	for time.Now().Before(end) && !u.t.Failed() {
		switch {
		case len(u.chats) > maxChats || len(u.chats) > 0 && len(u.chats[0].turns) > maxTurns:
			u.step(retire, u.chats[0])
		case len(u.chats) == 0 || u.r.IntN(30) == 0:
			u.step(action{name: "chat", do: (*user).create}, newLedger(new(berth.Chat), holding{}))
		default:
			u.step(anyOf(u.r, weighted...), anyOf(u.r, u.chats...))
		}
	}
	for len(u.chats) > 0 && !u.t.Failed() {
		u.step(retire, u.chats[0])
	}
}

// step takes an action. Only a kill of a server excuses an error; and of
// refusals only that of a server which is starting, or has lost another.
func (u *user) step(a action, l *ledger) {
	ctx, cancel := context.WithTimeout(u.t.Context(), 5*time.Minute)
	defer cancel()
	u.ctx, u.began = ctx, u.awaitUp()
	if l.losses != u.began.losses {
		l.now, l.losses = maps.Clone(l.saved), u.began.losses
	}
	if l.unsure {
		a = action{name: "recovery", do: (*user).recover}
	}
	err := a.do(u, l)
	if errors.Is(err, errNotYet) {
		return
	}
	if l.steps, l.unsure = append(l.steps, a.name), err != nil; u.killed() {
		l.steps = append(l.steps, "(kill)")
	}
	if problem, refused := errors.AsType[*berth.Error](err); err == nil {
		u.done[a.name]++
	} else if refused && problem.Status != http.StatusServiceUnavailable || !u.killed() || ctx.Err() != nil {
		u.t.Errorf("chat %s: %s: %v", l.ID, a.name, err)
	}
	if u.t.Failed() {
		u.t.Logf("chat %s of %s has had: %q", l.ID, l.CLI, l.steps)
	}
}

// killed reports whether a server has been killed during this step.
func (u *user) killed() bool { return u.kills.Load() != u.began.kills }

// allowForLoss must come before any use of l.now that follows a request: the power may have gone since the step began.
func (u *user) allowForLoss(l *ledger) {
	if u.losses.Load() != u.began.losses {
		l.now = maps.Clone(l.saved)
	}
}

// recover finds out how a step that was cut short has left a chat.
func (u *user) recover(l *ledger) error {
	l.line = nil
	// In a cluster, its turn may be running on another node.
	if err := l.Cancel(u.ctx); err != nil {
		return err
	}
	if l.overfull {
		if err := u.unload(l); err != nil {
			return err
		}
	}
	return u.look(l)
}

func (u *user) create(*ledger) error {
	cli := anyOf(u.r, berth.Codex, berth.Codex, berth.Codex, berth.Claude, berth.Claude, berth.Claude, berth.Gemini) // which is slow to start
	chat, err := u.client.NewChat(u.ctx, berth.ChatOptions{CLI: cli})
	if err == nil {
		u.chats = append(u.chats, newLedger(chat, holding{}))
	}
	return err
}

func (u *user) retire(l *ledger) error {
	if err := l.audit(u.ctx, u.t); err != nil {
		return err
	}
	if err := u.look(l); err != nil {
		return err
	}
	u.chats = u.chats[1:]
	return l.Delete(u.ctx)
}

func (u *user) fork(l *ledger) error {
	n, from := anyOf(u.r, append(l.turnsWith(pastTurn.hasEnd), 0)...), pastTurn{end: holding{}}
	if n > 0 {
		from = l.turns[n]
	}
	chat, err := l.Fork(u.ctx, berth.ForkOptions{Turn: &n})
	if err != nil {
		return err
	}
	fork := newLedger(chat, from.end)
	fork.events = slices.DeleteFunc(slices.Clone(l.events), func(e event.Event) bool { return e.Seq > from.lastSeq })
	fork.steps, fork.turns = append(slices.Clone(l.steps), "(forked)"), maps.Clone(l.turns)
	maps.DeleteFunc(fork.turns, func(number int, _ pastTurn) bool { return number > n })
	u.chats = append(u.chats, fork)
	return nil
}
