package chat

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// turnsAtOnce bounds the turns whose events are read together.
const turnsAtOnce = 100

// An Exchange is a turn of the conversation, with its events as [eventlog.Log.Joined] has them.
type Exchange struct {
	db.Turn
	Started event.TurnStarted
	Events  []event.Event
	Retried bool // The next turn sends its message again.
}

// Silent reports whether the turn adds no message to the conversation, other than the history that it began with.
func (x Exchange) Silent() bool { return x.Started.Compact || x.Retried }

// IsRetry reports whether next sends the message of turn again, after that failed or was cancelled.
func IsRetry(turn, next db.Turn) bool {
	return turn.MessageID != "" && turn.MessageID == next.MessageID && Unsuccessful(turn)
}

// Unsuccessful reports whether a turn has failed or been cancelled.
func Unsuccessful(turn db.Turn) bool {
	return turn.Status == string(event.Failed) || turn.Status == string(event.Cancelled)
}

// UserID names the message that began a turn.
func UserID(turn db.Turn) string {
	return cmp.Or(turn.MessageID, "message_"+strconv.Itoa(turn.Number))
}

// AnswerID names the piece of a turn's answer that follows a number of steers.
func AnswerID(turn, steers int) string {
	if steers == 0 {
		return "turn_" + strconv.Itoa(turn)
	}
	return fmt.Sprint("turn_", turn, "_", steers)
}

// EarlierID names the message at an index of a first turn's history.
func EarlierID(m event.EarlierMessage, index int) string {
	return cmp.Or(m.ID, fmt.Sprint("earlier_", index+1))
}

// Tip returns the number of the conversation's last turn, which may be running, or zero.
func (c Chat) Tip() int {
	if c.Running {
		return c.Turns
	}
	return c.Head
}

// A place is that of a message: its turn, and how many of that turn's messages come before it. As text it is a cursor.
type place struct{ turn, index int }

func (p place) String() string { return fmt.Sprint(p.turn, "-", p.index) }

// Transcript returns the last messages of c's conversation that come before a page's cursor, oldest first, and the
// cursor of those before them, if there may be any. A limit of zero means all. messagesOf is called for each turn that
// is needed, newest first. It reads no other turns, and nothing after c.LastSeq.
//
// Turns never change their parents, so a cursor goes on with the conversation that it came from, also after a rewind.
func Transcript[M any](ctx context.Context, s *Service, c Chat, page db.Page, messagesOf func(Exchange) []M) (_ []M, next string, _ error) {
	end, later, err := s.endOf(ctx, c, page.Cursor)
	if err != nil {
		return nil, "", err
	}
	limit := cmp.Or(page.Limit, math.MaxInt32)
	messages := []M{} // newest first

	for x, err := range s.exchanges(ctx, c, end.turn, min(limit/2+1, turnsAtOnce)) { // Most turns are two messages.
		if err != nil {
			return nil, "", err
		}
		x.Retried, later = IsRetry(x.Turn, later), x.Turn
		own := messagesOf(x)
		if x.Number == end.turn {
			own = own[:min(end.index, len(own))]
		}
		start := max(0, len(own)-(limit-len(messages)))
		slices.Reverse(own[start:])
		if messages = append(messages, own[start:]...); len(messages) == limit {
			if start > 0 || x.Parent != 0 {
				next = place{x.Number, start}.String()
			}
			break
		}
	}
	slices.Reverse(messages)
	return messages, next, nil
}

// endOf returns where the page before a cursor ends, and the turn that follows that one, if it is known.
func (s *Service) endOf(ctx context.Context, c Chat, cursor string) (end place, later db.Turn, _ error) {
	if cursor == "" {
		return place{c.Tip(), math.MaxInt}, later, nil
	}
	if _, err := fmt.Sscanf(cursor, "%d-%d", &end.turn, &end.index); err != nil || end.String() != cursor || end.turn < 1 || end.turn > c.Turns || end.index < 0 {
		return end, later, fault.BadRequest("The cursor is not one that this chat's history has returned.")
	}
	if end.index > 0 {
		return end, later, nil
	}
	later, err := s.Turn(ctx, c, end.turn)
	return place{later.Parent, math.MaxInt}, later, err
}

// exchanges yields a turn and its ancestors, newest first. It reads up to atOnce of them together.
func (s *Service) exchanges(ctx context.Context, c Chat, number, atOnce int) iter.Seq2[Exchange, error] {
	return func(yield func(Exchange, error) bool) {
		for number > 0 {
			run, err := s.readRun(ctx, c, number, atOnce)
			if err != nil {
				yield(Exchange{}, err)
				return
			}
			for _, x := range slices.Backward(run) {
				if !yield(x, nil) {
					return
				}
			}
			number = run[0].Parent
		}
	}
}

// readRun returns up to limit turns that end with the given one and have no rewind between them, oldest first.
func (s *Service) readRun(ctx context.Context, c Chat, last, limit int) ([]Exchange, error) {
	turns, err := s.cfg.DB.TurnsBetween(ctx, c.Key, last-limit+1, last+1)
	if err != nil {
		return nil, err
	}
	end, lastSeq := slices.IndexFunc(turns, func(t db.Turn) bool { return t.Number == last }), c.LastSeq
	if end < 0 {
		return nil, db.ErrChatDeleted
	}
	if end+1 < len(turns) {
		lastSeq = min(lastSeq, turns[end+1].FirstSeq-1)
	}
	start := end
	for start > 0 && turns[start].Parent == turns[start-1].Number {
		start--
	}
	turns = turns[start : end+1]
	events, err := s.log.Joined(ctx, turns, lastSeq)
	if err != nil {
		return nil, err
	}
	if len(events) != len(turns) {
		return nil, fmt.Errorf("turns %d to %d have the events of %d turns", turns[0].Number, last, len(events))
	}
	run := make([]Exchange, len(turns))
	for i, turn := range turns {
		if c.Running && turn.Number == c.Turns { // It may have ended since c was read.
			turn.Status = db.Running
		}
		started, _ := events[i][0].Data.(event.TurnStarted)
		run[i] = Exchange{Turn: turn, Started: started, Events: events[i]}
	}
	return run, nil
}
