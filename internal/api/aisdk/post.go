package aisdk

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/storage/db"
)

// maxBody is large, since useChat sends every earlier attachment each time.
const maxBody = 64 << 20

// regenerate is the trigger of a request for a new answer to its last message.
const regenerate = "regenerate-message"

// A request is what useChat posts. An app may add keys of its own.
type request struct {
	ID, Trigger, MessageID string
	Messages               []message

	RelaySessionID string       `json:"relay_session_id"`
	RelayToken     string       `json:"relay_token"`
	Effort         event.Effort // of this message, and not of the chat
	DiscardUnsaved bool         `json:"discard_unsaved"`

	Mode         event.Mode
	OutputSchema json.RawMessage `json:"output_schema"`

	page   page
	update func(*chat.Chat) // the change that the request makes to an existing chat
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
	q.page = readPage(body)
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
	opts, err := s.options(ctx, body, q.page)
	if err != nil {
		return err
	}
	find := s.send
	if q.last().Role == "assistant" {
		find = s.answer
	}
	wait := newWait(w, r)
	serve := func(c chat.Chat, made bool) (err error) {
		wait.End()
		if !made {
			if q.update, err = s.update(ctx, c, q, opts); err != nil {
				return err
			}
		}
		v, err := find(r, c, q)
		if err == nil {
			s.stream(w, r, wait, c, v)
		}
		return err
	}
	if q.last().Role == "user" && api.CallerOf(ctx).ChatKey == "" {
		first := api.ChatOptions(opts)
		first.ID, first.Instructions = q.ID, q.instructions(opts.Instructions)
		first.Building = func(p event.BuildProgress) { wait.Say(framed(chunk{Type: "data-build", Data: p, Transient: true})) }
		return failInStream(r, wait, s.Chats.GetOrCreate(ctx, first, serve))
	}
	c, err := api.Chat(ctx, s.Chats, q.ID)
	if err != nil {
		return err
	}
	return s.Chats.OnOwner(ctx, c, func(c chat.Chat) error { return serve(c, false) })
}

// answer applies the answers in an assistant's message, and returns where that message's stream resumes.
func (s *server) answer(r *http.Request, c chat.Chat, q request) (v view, err error) {
	ctx := r.Context()
	if err := s.checkInTurn(c, q.update); err != nil {
		return v, err
	}
	m, hasRest := q.last(), false
	v.messageID = cmp.Or(m.ID, chat.AnswerID(c.Turns, 0))
	v.Position, err = s.Chats.Resume(ctx, c, func(call event.CallRequested) (*event.Answer, bool) {
		i := slices.IndexFunc(m.Parts, func(p *part) bool { return p.shows(call) })
		if i < 0 {
			return nil, false
		}
		hasRest = slices.ContainsFunc(m.Parts[i:], func(p *part) bool { return p.Type == "step-start" })
		if answer, done := m.Parts[i].answer(call); done {
			return &answer, true
		}
		return nil, true
	})
	if err != nil {
		return v, err
	}
	if hasRest { // A later step shows that the client already has the rest, so do not send it twice.
		v.Turn = db.Turn{}
	}
	_, err = s.Chats.Update(ctx, c, q.update)
	return v, err
}
