// Package recap writes a chat's earlier turns as a transcript, for a CLI whose session lacks them.
package recap

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/question"
)

const (
	maxSize   = 200_000
	maxEntry  = 20_000
	maxOutput = 8_000
	heading   = "<earlier_turns>\nThese turns of this conversation are missing from your history. The user's new message follows them.\n"
)

// A Recap is a transcript of bounded size. It is built from the newest turn backwards, so the oldest turns are the ones left out.
type Recap struct {
	room, maxEntry int
	completedOnly  bool
	entries        []string // newest first
}

// Options limit what a recap includes.
type Options struct {
	Room int // the most bytes that its entries may take
	// CompletedOnly leaves out what was said and done in turns that did not complete.
	CompletedOnly bool
}

// New returns an empty recap.
func New(opts Options) *Recap {
	return &Recap{room: min(opts.Room, maxSize), maxEntry: max(min(opts.Room/2, maxEntry), 0), completedOnly: opts.CompletedOnly}
}

// Full reports whether the recap has reached its size limit.
func (r *Recap) Full() bool { return r.room <= 0 }

// PrependHistory adds the messages that the client imported when the chat began.
func (r *Recap) PrependHistory(history []event.EarlierMessage) {
	r.prepend(spoken(history), r.maxEntry)
}

// PrependTurn adds a finished turn, given all its events.
func (r *Recap) PrependTurn(events iter.Seq2[event.Event, error]) error {
	entries, err := r.transcript(events, 0)
	r.prepend(entries, r.maxEntry)
	return err
}

// PrependRunning adds the turn that the CLI is to go on with, given its events so far. Only this one has the output of tools,
// and a long message uncut.
func (r *Recap) PrependRunning(events iter.Seq2[event.Event, error]) error {
	entries, err := r.transcript(events, maxOutput)
	r.prepend(entries, r.room/2)
	return err
}

func (r *Recap) prepend(entries []string, maxEntry int) {
	for _, entry := range slices.Backward(entries) {
		if len(entry) > maxEntry {
			entry = strings.ToValidUTF8(entry[:max(maxEntry, 0)], "") + " [cut]"
		}
		if r.room -= len(entry) + 1; r.room < 0 {
			r.entries = append(r.entries, "[Older messages are left out.]")
			return
		}
		r.entries = append(r.entries, entry)
	}
}

// String returns the text for the CLI, or "" if the recap is empty.
func (r *Recap) String() string {
	if len(r.entries) == 0 {
		return ""
	}
	entries := slices.Clone(r.entries)
	slices.Reverse(entries)
	return heading + strings.Join(entries, "\n") + "\n</earlier_turns>"
}

func spoken(history []event.EarlierMessage) (entries []string) {
	for _, m := range history {
		entries = append(entries, map[string]string{"user": "User: ", "assistant": "You: "}[m.Role]+m.Text)
	}
	return entries
}

// transcript returns what was said and done in a turn, with up to so many characters of each tool's output.
func (r *Recap) transcript(events iter.Seq2[event.Event, error], output int) (texts []string, _ error) {
	type entry struct {
		block string
		text  []byte
	}
	var entries []entry
	add := func(block, format string, args ...any) {
		entries = append(entries, entry{block, fmt.Appendf(nil, format, args...)})
	}
	said := func(message string, files []string) {
		if add("", "User: %s", message); len(files) > 0 {
			add("", "[The user attached: %q]", files)
		}
	}
	nested := make(map[string]bool) // by tool: a subagent used it, and the agent never saw that
	late := make(map[string]bool)   // by tool: its approval was still pending at a pause, so no session has its outcome
	asked := make(map[string]event.CallRequested)
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		switch d := e.Data.(type) {
		case event.TurnStarted:
			if d.Compact {
				return nil, nil
			}
			texts = spoken(d.History)
			said(d.Message, d.Files)
		case event.MessageDelivered:
			if d.Steered {
				said(d.Message, d.Files)
			}
		case event.CallRequested:
			asked[d.ID] = d
		case event.CallAnswered:
			if q := asked[d.ID]; q.Kind == event.QuestionCall {
				add("", "[You asked the user.]\n%s", question.Report(q, d))
			} else if late[q.ToolID] && *d.Approved {
				add("", "[The user approved: %.500s]", q.Input)
			}
		case event.TurnPaused:
			for _, id := range d.Calls {
				late[asked[id].ToolID] = asked[id].Kind == event.Approval
			}
		case event.ToolFinished:
			if late[d.ID] {
				add("", "[What came of it: %.*s]", maxOutput, d.Output)
			} else if output > 0 && !nested[d.ID] {
				add("", "[A tool's output: %.*s]", output, d.Output)
			}
		case event.TextDelta:
			if last := &entries[len(entries)-1]; last.block != d.ID {
				add(d.ID, "You: %s", d.Text)
			} else if len(last.text) <= maxEntry {
				last.text = append(last.text, d.Text...)
			}
		case event.BlockRetracted:
			entries = slices.DeleteFunc(entries, func(e entry) bool { return e.block != "" && e.block == d.ID })
		case event.ToolStarted:
			if nested[d.ID] = d.ParentID != ""; !nested[d.ID] {
				add("", "[You used %s: %.500s]", d.Name, d.Input)
			}
		case event.TurnFinished:
			switch {
			case d.Status == event.Completed:
			case r.completedOnly || d.FinishReason == event.ContentFilter: // A content filter would block the same text again.
				entries = nil
				add("", "[A turn that did not finish is left out. The files are as it left them.]")
			case d.Error != nil:
				add("", "[This turn did not finish: %s. %.500s]", d.Status, d.Error.Message)
			default:
				add("", "[This turn did not finish: %s.]", d.Status)
			}
		}
	}
	for _, e := range entries {
		texts = append(texts, string(e.text))
	}
	return texts, nil
}
