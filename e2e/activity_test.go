package e2e

import (
	"iter"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// gather reads a turn's events, up to an error.
func gather(stream iter.Seq2[event.Event, error]) (events tb.Events, _ error) {
	for e, err := range stream {
		if err != nil {
			return events, err
		}
		events = append(events, e.Data)
	}
	return events, nil
}

func TestEffort(t *testing.T) {
	t.Parallel()
	s := configured(t, `agents.careful.effort = "high"`)
	chat := s.chat(t, berth.ChatOptions{Agent: "careful"})
	effort := func(own event.Effort) string {
		events := tb.Must(gather(chat.SendMessage(t.Context(), berth.Message{Text: "EFFORT", Effort: own})))(t)
		tb.Equal(t, "in turn.started", tb.Only[event.TurnStarted](t, events).Effort, own)
		return events.Text()
	}
	tb.Equal(t, "a message's", effort(event.MaxEffort), "Effort: max")
	tb.Equal(t, "the agent's", effort(""), "Effort: high")
	tb.Contains(t, "useChat's", s.useChat(t, chat, "m", "EFFORT", object{"effort": "xhigh"}).body, `"xhigh"`)
	tb.Equal(t, "the chat's after that", effort(""), "Effort: high")
	tb.Equal(t, "a patch's", tb.Must(chat.Update(t.Context(), berth.ChatPatch{Effort: new(event.LowEffort)}))(t).Effort, event.LowEffort)
	tb.Equal(t, "after the patch", effort(""), "Effort: low")
	tb.Must(chat.Update(t.Context(), berth.ChatPatch{Effort: new(event.Effort)}))(t)
	tb.Equal(t, "once it is unset", effort(""), "Effort: none")

	_, err := chat.Update(t.Context(), berth.ChatPatch{Effort: new(event.Effort("heroic"))})
	refused(t, err, 422, "invalid_request", "heroic", "xhigh")
	tb.Equal(t, "a bad one from useChat", s.useChat(t, chat, "n", "EFFORT", object{"effort": "heroic"}).status, 422)
}

func TestCompact(t *testing.T) {
	t.Parallel()
	s := sharedBinary(t)
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		chat := s.chat(t, berth.ChatOptions{CLI: cli})
		compact := func() (tb.Events, error) { return gather(chat.Compact(t.Context(), berth.CompactOptions{})) }
		_, err := compact()
		if cli == berth.Gemini {
			refused(t, err, 422, "compact_unsupported", "gemini")
			return
		}
		refused(t, err, 409, "nothing_to_compact")
		marker := tb.Marker()
		say(t, chat, "SHELL printf old-%s "+marker)
		try(t, chat, "SLOW 5000", once[event.TextDelta](func() {
			_, err := compact()
			refused(t, err, 409, "turn_running")
			tb.Check(t, chat.Cancel(t.Context()))
		}))
		events := tb.Must(compact())(t)
		finished := tb.Only[event.TurnFinished](t, events)
		tb.Equal(t, "its start", tb.Only[event.TurnStarted](t, events), event.TurnStarted{Compact: true})
		if finished.Status != event.Completed || finished.Usage.InputTokens == 0 || finished.Context.MaxTokens == 0 || events.Text() != "" {
			t.Fatalf("got %+v", events)
		}
		history := s.request(t, "GET", "/v1/ai/chat/"+chat.ID+"/messages", "").lines(t)[0]["messages"].([]any)
		tb.Equal(t, "messages in the history", len(history), 4)

		remembers := func(chat *berth.Chat) bool {
			word := unique()
			say(t, chat, "TEXT "+word)
			tb.Equal(t, "it needs a recap", scriptedModel.Last(word).Has("<earlier_turns>"), false)
			return scriptedModel.Last(word).Has("old-" + marker)
		}
		tb.Equal(t, "a fork has the old output", remembers(tb.Must(chat.Fork(t.Context(), berth.ForkOptions{}))(t)), false)
		tb.Check(t, chat.Rewind(t.Context(), 2))
		tb.Equal(t, "a rewind to before has it", remembers(chat), true)
		tb.Check(t, chat.Rewind(t.Context(), 3))
		tb.Equal(t, "a rewind to after has it", remembers(chat), false)
	})
}
