package chat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/eventlog"
	"github.com/berth/berth/internal/store"
)

const (
	maxRecap      = 200_000
	minRecap      = 40_000 // what fits beside the longest message
	maxRecapEntry = 20_000
	recapHeading  = "<earlier_turns>\nThese turns of this conversation are missing from your history. The user's new message follows them.\n"
)

// recap returns a transcript of the earlier turns that the CLI's session
// lacks, or "". A CLI loses turns when it is killed, Gemini CLI drops those
// that were cancelled or failed, and a session can be lost altogether.
func (t *turn) recap(ctx context.Context) (string, error) {
	budget := min(maxRecap, minRecap+MaxMessage-len(t.message.Text)-len(t.prompt.Context))
	var entries []string // newest first
	prepend := func(transcript []string) {
		for _, entry := range slices.Backward(transcript) {
			if len(entry) > maxRecapEntry {
				entry = strings.ToValidUTF8(entry[:maxRecapEntry], "") + " [cut]"
			}
			if budget -= len(entry) + 1; budget < 0 {
				entries = append(entries, "[Older messages are left out.]")
				break
			}
			entries = append(entries, entry)
		}
	}
	prepend(spoken(t.message.History))
	for number := t.record.Parent; number > t.chat.Remembered && budget > 0; {
		record, err := t.Turn(ctx, t.chat, number)
		if err != nil {
			return "", err
		}
		number = record.Parent
		transcript, err := t.transcript(ctx, record)
		if err != nil {
			return "", err
		}
		prepend(transcript)
	}
	if len(entries) == 0 {
		return "", nil
	}
	slices.Reverse(entries)
	return recapHeading + strings.Join(entries, "\n") + "\n</earlier_turns>", nil
}

func spoken(history []event.EarlierMessage) (entries []string) {
	for _, m := range history {
		entries = append(entries, map[string]string{"user": "User: ", "assistant": "You: "}[m.Role]+m.Text)
	}
	return entries
}

// transcript returns what was said and done in a finished turn.
func (s *Service) transcript(ctx context.Context, record store.Turn) (texts []string, _ error) {
	type entry struct {
		block string
		text  []byte
	}
	var entries []entry
	add := func(block, format string, args ...any) {
		entries = append(entries, entry{block, fmt.Appendf(nil, format, args...)})
	}
	for e, err := range eventlog.Decode(s.log.FollowTurn(ctx, record, 0)) {
		if err != nil {
			return nil, err
		}
		switch d := e.Data.(type) {
		case event.TurnStarted:
			texts = spoken(d.History)
			if add("", "User: %s", d.Message); len(d.Files) > 0 {
				add("", "[The user attached: %q]", d.Files)
			}
		case event.TextDelta:
			if last := &entries[len(entries)-1]; last.block != d.ID {
				add(d.ID, "You: %s", d.Text)
			} else if len(last.text) <= maxRecapEntry {
				last.text = append(last.text, d.Text...)
			}
		case event.BlockRetracted:
			entries = slices.DeleteFunc(entries, func(e entry) bool { return e.block != "" && e.block == d.ID })
		case event.ToolStarted:
			add("", "[You used %s: %.500s]", d.Name, d.Input)
		case event.TurnFinished:
			if d.Status != event.Completed {
				add("", "[This turn did not finish: %s.]", d.Status)
			}
		}
	}
	for _, e := range entries {
		texts = append(texts, string(e.text))
	}
	return texts, nil
}
