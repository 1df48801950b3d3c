package e2e

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// On each CLI a turn is steered, and asks a question that is answered after the server has been killed. The
// messages queued behind it show a plan and return a typed result, which a webhook announces.
func TestWholeConversation(t *testing.T) {
	t.Parallel()
	app, ctx := newReceiver(t), t.Context()
	s := newBinary(t, app.listed(t), "--pool-memory=0")
	hook := tb.Must(s.NewWebhook(ctx, berth.WebhookOptions{URL: app.URL, Events: []string{"turn.finished"}}))(t)
	type conversation struct {
		chat              *berth.Chat
		first, plan, last berth.PostedMessage
	}
	var conversations []conversation
	for _, cli := range allCLIs {
		c := conversation{chat: s.chat(t, berth.ChatOptions{CLI: cli, Tools: asking})}
		c.first = busy(t, c.chat, "work")
		postText(t, c.chat, event.Steer, "steer", askColour)
		letGo(t, c.chat)
		awaitEvent[event.CallRequested](t, c.chat, c.first.Seq)
		c.plan = postText(t, c.chat, event.Queue, "plan", "PLAN read; write")
		c.last = tb.Must(c.chat.Post(ctx, berth.Post{Message: berth.Message{
			ID: "typed", Text: `RESULT {"colour":"blue"}`, OutputSchema: json.RawMessage(`{"type":"object","required":["colour"]}`),
		}}))(t)
		conversations = append(conversations, c)
	}
	s.kill()
	s.start(t)
	for _, c := range conversations {
		tb.Must(c.chat.Answer(ctx, pending(t, c.chat, 1)[0].ID, blue))(t)
	}
	for _, c := range conversations {
		cli := string(c.chat.CLI)
		tb.Contains(t, cli+": the answer", turnOf(t, c.chat, c.first).Text(), "Answer: blue")
		tb.Equal(t, cli+": plans", len(tb.Of[event.PlanUpdated](turnOf(t, c.chat, c.plan).Events)), 3)
		tb.Equal(t, cli+": the result", string(turnOf(t, c.chat, c.last).Result), `{"colour":"blue"}`)
		tb.Equal(t, cli+": the log", story(t, c.chat),
			"+work [work !work +steer !steer +plan +typed paused resumed completed] [plan !plan completed] [typed !typed completed]")
		announced := slices.ContainsFunc(app.await(t, 3*len(allCLIs)), func(p post) bool {
			payload := p.verified(t, hook)
			return payload.Chat.ID == c.chat.ID && string(payload.Event.Data.(event.TurnFinished).Result) == `{"colour":"blue"}`
		})
		tb.Equal(t, cli+": a webhook has the result", announced, true)
	}
}
