package chat

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/agent/tools/question"
	"github.com/berth/berth/internal/base/fault"
)

// saveForPerson saves the files before a person is asked. The turn will then survive the loss of this node, and must not go on without them.
func (t *turn) saveForPerson(ctx context.Context) error {
	defer t.storeTimeline()
	err := t.lease.Persist(t.stopwatch.context(ctx))
	if err != nil && ctx.Err() == nil { // The agent may be asking for what mends this, such as to delete a file.
		slog.Warn("cannot save a sandbox before a call", "chat", t.chatID, "error", err)
	}
	return context.Cause(ctx)
}

// askApproval makes the call for an approval, without blocking. It calls done exactly once.
func (t *turn) askApproval(q call.Question, done func(event.CallAnswered)) {
	if t.granted.use(q.CallRequested) {
		done(event.CallAnswered{Answer: event.Answer{Approved: new(true)}})
		return
	}
	t.asking.Go(func() {
		err := t.saveForPerson(t.ctx)
		if err == nil {
			_, err = t.calls.Load().Post(q, done)
		}
		if err != nil {
			done(event.CallAnswered{Reason: event.TurnEnded, Answer: event.Answer{Approved: new(false), Error: "Approval could not be asked for. " + err.Error()}})
		}
	})
}

// askUser is the agent's tool for questions. It returns the answers in words.
func (t *turn) askUser(ctx context.Context, input json.RawMessage) (string, error) {
	var asked event.Questions
	if err := json.Unmarshal(input, &asked); err != nil {
		return "", fault.BadRequest("The input cannot be read: %v", err)
	}
	request, err := question.Request(asked.Questions)
	if err == nil {
		err = t.saveForPerson(ctx)
	}
	if err != nil {
		return "", err
	}
	end, err := t.calls.Load().Ask(ctx, call.Question{CallRequested: request})
	return question.Report(request, end), err
}

// askLater makes the call for questions that the CLI does not wait for. Their answers go in a later prompt.
func (t *turn) askLater(questions []event.Question) error {
	request, err := question.Request(questions)
	if err != nil {
		return err
	}
	id, err := t.calls.Load().Post(call.Question{CallRequested: request}, nil)
	if err == nil {
		t.untold = append(t.untold, id)
		t.asking.Go(func() { _ = t.saveForPerson(t.ctx) }) // The driver must not be kept waiting.
	}
	return err
}
