package native

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
)

type messageList struct {
	Messages []berth.PostedMessage `json:"messages"`
}

func (s *server) messageRoutes() []route {
	return []route{
		{
			pattern: "POST /v1/chats/{id}/messages", id: "postMessage", summary: "Store a message for the agent, also while it works",
			handler: s.onOwner(s.post), guard: s.KeyOrChatToken, body: berth.Post{}, status: http.StatusAccepted, reply: berth.PostedMessage{},
			params: []*huma.Param{param("header", "Idempotency-Key", "string", "A repeat returns the same message.")},
		},
		{
			pattern: "GET /v1/chats/{id}/messages", id: "listMessages", summary: "List the messages that wait, in the order in which they will run",
			handler: s.withChat(s.listMessages), guard: s.KeyOrChatToken, reply: messageList{},
		},
		{
			pattern: "GET /v1/chats/{id}/messages/{message}", id: "getMessage", summary: "Get what has become of a posted message",
			handler: s.withChat(s.getMessage), guard: s.KeyOrChatToken, reply: berth.PostedMessage{},
		},
		{
			pattern: "DELETE /v1/chats/{id}/messages/{message}", id: "withdrawMessage", summary: "Withdraw a message that waits",
			handler: s.onOwner(s.withdraw), guard: s.KeyOrChatToken, status: http.StatusNoContent,
		},
	}
}

func (s *server) post(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	var body berth.Post
	if err := s.readBody(w, r, &body); err != nil {
		return err
	}
	c.Running = false // A running turn will not refuse it, so its relay session is to be bound.
	p, err := s.translateMessage(r, c, body.Message)
	if err != nil {
		return err
	}
	p.WhenBusy = body.WhenBusy
	posted, err := s.Chats.Post(r.Context(), c, p)
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusAccepted, wireMessage(posted))
}

func (s *server) listMessages(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	queue, err := s.Chats.Queue(r.Context(), c)
	return api.Reply(w, messageList{api.Each(queue, wireMessage)}, err)
}

func (s *server) getMessage(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	posted, err := s.Chats.Posted(r.Context(), c, r.PathValue("message"))
	return api.Reply(w, wireMessage(posted), err)
}

func (s *server) withdraw(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	return noContent(w, s.Chats.Withdraw(r.Context(), c, r.PathValue("message")))
}

func wireMessage(p chat.Posted) berth.PostedMessage {
	return berth.PostedMessage{
		ID: p.ID, Text: p.Accepted.Message, Files: p.Accepted.Files, WhenBusy: p.Accepted.WhenBusy, Status: p.Status, Turn: p.Turn, Seq: p.Seq, CreatedAt: p.Time,
	}
}
