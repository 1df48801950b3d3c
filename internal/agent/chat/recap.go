package chat

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat/recap"
	"github.com/berth/berth/internal/agent/eventlog"
)

const (
	minRecap     = 40_000 // bytes of recap that fit beside the longest message
	maxCallNotes = 20_000 // bytes of notes about interrupted calls
)

// recap returns a transcript of the turns after the last that a session
// remembers, or "". A CLI loses turns when it is killed, Gemini CLI drops those
// that were cancelled or failed, and a session can be lost altogether.
func (t *turn) recap(ctx context.Context, remembered int, opts recap.Options) (string, error) {
	opts.Room = cmp.Or(opts.Room, minRecap+maxMessage-len(t.prompt.Message)-len(t.prompt.Context))
	r := recap.New(opts)
	if !t.prompted {
		r.PrependHistory(t.message.History)
	} else if remembered < t.record.Number {
		if err := cmp.Or(t.events.Sync(), r.PrependRunning(eventlog.Decode(t.log.Read(ctx, t.chatKey, t.record.FirstSeq-1)))); err != nil {
			return "", err
		}
	}
	for number := t.record.Parent; number > remembered && !r.Full(); {
		record, err := t.Turn(ctx, t.chat, number)
		if err == nil {
			err = r.PrependTurn(eventlog.Decode(t.log.FollowTurn(ctx, record, 0)))
		}
		if err != nil {
			return "", err
		}
		number = record.Parent
	}
	return r.String(), nil
}

// interruptedCalls returns notes on the calls that the previous turn's end left unanswered, since the CLI never gave the model their results.
func (t *turn) interruptedCalls(ctx context.Context) (string, error) {
	calls, err := t.log.Calls(ctx, t.chat.Key, t.record.Parent)
	var notes strings.Builder
	for _, c := range calls {
		if c.End != nil && c.End.Reason != "" && c.End.Reason != event.Expired && notes.Len() < maxCallNotes {
			fmt.Fprintf(&notes, "<note>In the last turn you asked for %s %.500s. %s</note>\n", c.Name, c.Input, c.End.Error)
		}
	}
	return notes.String(), err
}
