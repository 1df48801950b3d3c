package aisdk

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/safejson"
	"github.com/berth/berth/internal/store"
)

// maxBody is large, since useChat sends every earlier attachment each time.
const maxBody = 64 << 20

// A request is what useChat posts. An app may add keys of its own.
type request struct {
	ID, Trigger, MessageID string
	Messages               []message

	RelaySessionID string `json:"relay_session_id"`
	RelayToken     string `json:"relay_token"`
	DiscardUnsaved bool   `json:"discard_unsaved"`

	update func(*chat.Chat) // that its fields make to a chat that was there before
}

func (q request) last() message { return q.Messages[len(q.Messages)-1] }

func parse(body []byte) (q request, _ error) {
	switch err := safejson.Unmarshal(body, &q); {
	case err != nil:
		return q, api.Malformed(err)
	case q.ID == "" || len(q.Messages) == 0 || q.last().Role != "user" && q.last().Role != "assistant":
		return q, fault.BadRequest("The body needs the chat's id, and messages that end with the user's or the assistant's.")
	case slices.ContainsFunc(q.Messages, func(m message) bool { return slices.Contains(m.Parts, nil) }):
		return q, fault.BadRequest("A message's part cannot be null.")
	}
	return q, nil
}

func (s *server) post(w http.ResponseWriter, r *http.Request) error {
	body, err := api.ReadJSON(w, r, maxBody)
	if err != nil {
		return err
	}
	q, err := parse(body)
	if err != nil {
		return err
	}
	ctx := r.Context()
	opts, err := s.options(ctx, body)
	if err != nil {
		return err
	}
	c, fresh, err := s.open(ctx, q, opts)
	if err == nil && !fresh {
		q.update, err = s.update(c, q, opts)
	}
	if err != nil {
		return err
	}
	find := s.send
	if q.last().Role == "assistant" {
		find = s.goOn
	}
	return s.UseChat(ctx, c, fresh, func(c chat.Chat) error {
		v, err := find(ctx, c, q)
		if err == nil {
			s.stream(w, r, c, v)
		}
		return err
	})
}

// open finds the request's chat, or makes it.
func (s *server) open(ctx context.Context, q request, opts berth.ChatOptions) (c chat.Chat, fresh bool, err error) {
	if c, err = s.Chat(ctx, q.ID); !fault.NotFound.Is(err) || q.last().Role != "user" {
		return c, false, err
	}
	opts.ID, opts.Instructions = q.ID, q.instructions(opts.Instructions)
	if c, err = s.NewChat(ctx, opts); fault.Code(err) == "chat_exists" { // The request was sent twice.
		c, err = s.Chat(ctx, q.ID)
		return c, false, err
	}
	return c, true, err
}

// goOn takes the answers in an assistant's message, and finds where that message goes on.
func (s *server) goOn(ctx context.Context, c chat.Chat, q request) (view, error) {
	m := q.last()
	v := view{messageID: cmp.Or(m.ID, assistantID(c.Turns))}
	turn, calls, err := s.Chats.LastCalls(ctx, c)
	if err = cmp.Or(err, s.checkInTurn(c, q.update)); err != nil {
		return v, err
	}
	for _, call := range calls {
		i := slices.IndexFunc(m.Parts, func(p *part) bool { return p.shows(call.CallRequested) })
		if i < 0 {
			continue
		}
		answer, done := m.Parts[i].answer(call.CallRequested)
		if call.End == nil && !done {
			return v, fault.BadRequest("The call %s (%s) has no answer yet.", call.ID, call.Name)
		}
		if call.End == nil {
			if err := s.Chats.Settle(ctx, c, call.ID, answer); err != nil {
				return v, err
			}
		}
		// A message with a later step has been sent what follows, and must not get it twice.
		if v.turn, v.after = turn, call.Seq; slices.ContainsFunc(m.Parts[i:], func(p *part) bool { return p.Type == "step-start" }) {
			v.turn = store.Turn{}
		}
	}
	_, err = s.Chats.Update(ctx, c, q.update)
	return v, err
}
