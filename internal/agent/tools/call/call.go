// Package call tracks calls: requests that wait for a client to run a tool, give an approval or answer questions. The first answer wins, and every call ends.
package call

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/question"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/ident"
)

// Limits. docs/tools.md states them.
const (
	MaxSize    = 4 << 20 // of a call's input, and of its answer
	MaxPending = 64
)

// The errors of a board.
var (
	ErrClosed     = fault.Conflict.New("no_turn", "No turn is running, so there is nobody to ask.")
	ErrNotPending = fault.NotFound.New("call_not_found", "No such call is pending.")
	ErrIDInUse    = fault.Invalid.New("call_exists", "Another call has this id.")
)

// A Question is a call that is about to be made.
type Question struct {
	// CallRequested is its event. The board sets ExpiresAt, and ID if that is empty.
	event.CallRequested
	// Timeout, if it is not zero, shortens the board's timeout for this call.
	Timeout time.Duration
	// Accept, if set, checks a tool's output, and returns it as it is to be stored.
	Accept func(output json.RawMessage) (json.RawMessage, error)
}

// An Asker makes a call, and waits for its end.
type Asker func(context.Context, Question) (event.CallAnswered, error)

// Timeouts say how long calls wait.
type Timeouts struct{ Tool, Person time.Duration }

// A Board tracks pending calls. It is safe for concurrent use.
type Board struct {
	record   func(event.Data) error
	timeouts Timeouts

	mu        sync.Mutex
	pending   map[string]*pending
	changed   chan struct{} // closed and replaced when a call begins or ends
	suspended bool
	closed    bool
}

type pending struct {
	Question
	expiry *time.Timer
	done   func(event.CallAnswered) // nil if whoever asked does not wait
}

// NewBoard returns a board whose calls expire. It passes each call and answer to record, one at a
// time, before it takes effect. One for which record fails does not take effect.
func NewBoard(timeouts Timeouts, record func(event.Data) error) *Board {
	return &Board{record: record, timeouts: timeouts, pending: make(map[string]*pending), changed: make(chan struct{})}
}

// Post makes a call, and returns its id. If it succeeds, done, which may be nil, is called once: when the call ends, or the board is
// suspended. done must not block, nor use the board.
func (b *Board) Post(q Question, done func(event.CallAnswered)) (id string, _ error) {
	q.ID = cmp.Or(q.ID, ident.New("call"))
	timeout := b.timeouts.Tool
	if q.Kind.ForPerson() {
		timeout = b.timeouts.Person
	}
	timeout = min(cmp.Or(q.Timeout, timeout), timeout)
	q.ExpiresAt = time.Now().Add(timeout).UTC().Truncate(time.Millisecond)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.closed || b.suspended:
		return "", ErrClosed
	case b.pending[q.ID] != nil:
		return "", ErrIDInUse
	case len(q.Input) > MaxSize:
		return "", fault.TooLarge.New("too_large", "The call's input is over the limit of %d MiB.", MaxSize>>20)
	case len(b.pending) == MaxPending:
		return "", fault.Busy.New("busy", "%d calls are pending, which is the limit.", MaxPending)
	}
	if err := b.record(q.CallRequested); err != nil {
		return "", err
	}
	b.addLocked(q, timeout, done)
	return q.ID, nil
}

func (b *Board) addLocked(q Question, timeout time.Duration, done func(event.CallAnswered)) {
	b.pending[q.ID] = &pending{q, time.AfterFunc(timeout, func() { b.Withdraw(q.ID, event.Expired) }), done}
	b.notifyLocked()
}

func (b *Board) notifyLocked() {
	close(b.changed)
	b.changed = make(chan struct{})
}

// Ask is an [Asker]. If ctx ends first, the call is cancelled.
func (b *Board) Ask(ctx context.Context, q Question) (event.CallAnswered, error) {
	end := make(chan event.CallAnswered, 1)
	id, err := b.Post(q, func(a event.CallAnswered) { end <- a })
	if err != nil {
		return event.CallAnswered{}, err
	}
	defer context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if p := b.pending[id]; p != nil && p.done != nil {
			_ = b.endLocked(p, Unanswered(p.CallRequested, event.CallCancelled)) // There is no caller to return the error to.
		}
	})()
	return <-end, nil
}

// Answer ends a call with a client's answer. One that does not fit the call leaves it pending.
func (b *Board) Answer(id string, a event.Answer) (_ event.CallAnswered, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.pending[id]
	if p == nil {
		return event.CallAnswered{}, ErrNotPending
	}
	if a, err = p.fit(a); err != nil {
		return event.CallAnswered{}, err
	}
	answered := event.CallAnswered{ID: id, Answer: a}
	return answered, b.endLocked(p, answered)
}

func (q Question) fit(a event.Answer) (_ event.Answer, err error) {
	if q.Kind == event.Approval && a.Approved == nil && a.Error != "" {
		a.Approved = new(false)
	}
	switch {
	case len(a.Output)+len(a.Error) > MaxSize:
		err = fault.TooLarge.New("too_large", "The answer is over the limit of %d MiB.", MaxSize>>20)
	case q.Kind == event.Approval && (a.Approved == nil || a.Output != nil || *a.Approved && a.Error != ""):
		err = fault.BadRequest(`This call is an approval: answer {"approved": true} or {"approved": false}.`)
	case q.Kind != event.Approval && a.Remember:
		err = fault.BadRequest("Only the answer to an approval can be remembered.")
	case q.Kind == event.ToolCall && (a.Approved != nil || (a.Output == nil) == (a.Error == "")):
		err = fault.BadRequest(`This call is for a tool: answer either {"output": …} or {"error": "…"}.`)
	case q.Kind == event.QuestionCall && (a.Approved != nil || a.Output != nil || a.Error == ""):
		if a.Output, err = question.Accept(q.CallRequested, a.Output); err == nil && (a.Approved != nil || a.Error != "") {
			err = fault.BadRequest("This call has questions: give either output or error.")
		}
	case a.Output != nil && q.Accept != nil:
		a.Output, err = q.Accept(a.Output)
	}
	return a, err
}

// Withdraw ends a call with no answer, if it is pending.
func (b *Board) Withdraw(id string, reason event.Reason) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := b.pending[id]; p != nil {
		_ = b.endLocked(p, Unanswered(p.CallRequested, reason)) // There is no caller to return the error to.
	}
}

// Close withdraws every call, and refuses new ones.
func (b *Board) Close(reason event.Reason) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for _, id := range slices.Sorted(maps.Keys(b.pending)) {
		_ = b.endLocked(b.pending[id], Unanswered(b.pending[id].CallRequested, reason))
	}
}

// Pending returns a call that is pending, if there is one with this id.
func (b *Board) Pending(id string) (event.CallRequested, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := b.pending[id]; p != nil {
		return p.CallRequested, true
	}
	return event.CallRequested{}, false
}

func (b *Board) endLocked(p *pending, a event.CallAnswered) error {
	p.expiry.Stop()
	delete(b.pending, p.ID)
	err := b.record(a)
	if err != nil && a.Reason == "" {
		a = Unanswered(p.CallRequested, event.TurnEnded)
	}
	if b.notifyLocked(); p.done != nil {
		p.done(a)
	}
	return err
}

var explanations = map[event.Reason]string{
	event.Expired:       "The call expired: nobody answered it in time.",
	event.CallCancelled: "The call was cancelled before anybody answered it.",
	event.ServerStopped: "The server stopped before anybody answered the call.",
	event.TurnEnded:     "The turn ended before anybody answered the call.",
}

// Unanswered returns the end of a call that no client has answered.
func Unanswered(q event.CallRequested, reason event.Reason) event.CallAnswered {
	a := event.CallAnswered{ID: q.ID, Reason: reason, Answer: event.Answer{Error: explanations[reason]}}
	if q.Kind == event.Approval {
		a.Approved, a.Error = new(false), a.Error+" The "+event.ToolKind(q.Name).Noun()+" was not carried out."
	}
	return a
}

// ReasonFor returns the reason for ending a turn's pending calls, given the turn's error code, if any.
func ReasonFor(code string) event.Reason {
	if reason := event.Reason(code); reason == event.CallCancelled || reason == event.ServerStopped {
		return reason
	}
	return event.TurnEnded
}
