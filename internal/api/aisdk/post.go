package aisdk

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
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
}

func (q request) last() message { return q.Messages[len(q.Messages)-1] }

func (s *server) post(w http.ResponseWriter, r *http.Request) error {
	body, err := api.ReadJSON(w, r, maxBody)
	if err != nil {
		return err
	}
	var q request
	if err := json.Unmarshal(body, &q); err != nil {
		return api.Malformed(err)
	}
	if q.ID == "" || len(q.Messages) == 0 || q.last().Role != "user" && q.last().Role != "assistant" {
		return fault.BadRequest("The body needs the chat's id, and messages that end with the user's or the assistant's.")
	}
	ctx := r.Context()
	c, fresh, err := s.open(ctx, q, body)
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

// open finds the request's chat, or makes it from the fields of POST /v1/chats.
// useChat sends the same body each time, so later ones are ignored.
func (s *server) open(ctx context.Context, q request, body []byte) (c chat.Chat, fresh bool, err error) {
	var all map[string]json.RawMessage
	_ = json.Unmarshal(body, &all) // It is an object.
	fields := make(map[string]json.RawMessage)
	for field := range reflect.TypeFor[berth.ChatOptions]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); all[name] != nil {
			fields[name] = all[name]
		}
	}
	if api.CallerOf(ctx).ChatKey != "" && len(fields) > 1 { // more than the id
		return c, false, api.ErrNotForTokens
	}
	if c, err = s.Chat(ctx, q.ID); !fault.NotFound.Is(err) || q.last().Role != "user" {
		return c, false, err
	}
	var opts berth.ChatOptions
	if err := s.Schemas.Decode(encode(fields), &opts); err != nil {
		return c, false, err
	}
	for _, m := range q.Messages {
		if m.Role == "system" {
			opts.Instructions = strings.TrimSpace(opts.Instructions + "\n\n" + m.text())
		}
	}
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
	if err != nil {
		return v, err
	}
	for _, call := range calls {
		i := slices.IndexFunc(m.Parts, func(p part) bool { return p.shows(call.CallRequested) })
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
		if v.turn, v.after = turn, call.Seq; slices.ContainsFunc(m.Parts[i:], func(p part) bool { return p.Type == "step-start" }) {
			v.turn = store.Turn{}
		}
	}
	return v, nil
}
