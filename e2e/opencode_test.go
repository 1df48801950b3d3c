package e2e

import (
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// One conversation, of which each request goes to another node than the one before.
func TestOpenCodeInACluster(t *testing.T) {
	t.Parallel()
	c := newBinaryCluster(t)
	tools := berth.Tools{Browser: &berth.Browser{}, Questions: new(true)}
	here := c.a.chat(t, berth.ChatOptions{CLI: berth.OpenCode, Tools: tools, Approvals: berth.ApprovalsAlways})
	there := via(t, c.b, here)

	form := say(t, there, fillForm, page(t, here))
	tb.Equal(t, "the answer", form.Text(), filled)
	// Each of the three calls has 100 tokens in, 20 of them cached, and 10 out, 3 of them reasoning.
	tb.Equal(t, "its usage", form.Usage, event.Usage{InputTokens: 300, CachedInputTokens: 60, OutputTokens: 30, ReasoningTokens: 9})
	tb.Equal(t, "its context", form.Context.UsedTokens, 110)
	tb.Equal(t, "its model calls", len(tb.Must(here.Turn(t.Context(), 1))(t).ModelCalls), 3)

	for _, approved := range []bool{false, true} {
		result := say(t, here, "SHELL echo ran >> log", answering(t, there, event.Answer{Approved: &approved}))
		asked := tb.Only[event.CallRequested](t, result.Events)
		tb.Contains(t, "what is approved", asked.Name+string(asked.Input), "command", "echo ran")
	}
	tb.Contains(t, "the answer to a question", say(t, there, askColour, answering(t, here, blue)).Text(), "Answer: blue")

	fork := tb.Must(there.Fork(t.Context(), berth.ForkOptions{}))(t)
	tb.Equal(t, "what the fork recalls", say(t, via(t, c.a, fork), "RECALL").Text(), "First prompt: "+fillForm)
	tb.Equal(t, "what has run", shell(t, fork, "cat log"), "ran")
}
