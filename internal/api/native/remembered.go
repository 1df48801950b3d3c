package native

import (
	"net/http"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/tools/rules"
	"github.com/berth/berth/internal/api"
)

type rememberedList struct {
	Answers []berth.RememberedAnswer `json:"answers"`
}

// A chat token may use these routes, since it may give such answers.
func (s *server) rememberedRoutes() []route {
	return []route{
		{
			pattern: "GET /v1/chats/{id}/remembered", id: "listRememberedAnswers", summary: "List the answers to approvals that hold again, oldest first",
			handler: s.withChat(s.listRemembered), guard: s.KeyOrChatToken, reply: rememberedList{},
		},
		{
			pattern: "DELETE /v1/chats/{id}/remembered/{answer}", id: "forgetAnswer", summary: "Remove a remembered answer, at once",
			handler: s.onOwner(s.forgetAnswer), guard: s.KeyOrChatToken, status: http.StatusNoContent,
		},
	}
}

func (s *server) listRemembered(w http.ResponseWriter, _ *http.Request, c chat.Chat) error {
	answers := api.Each(c.Settings.Remembered, func(r rules.Remembered) berth.RememberedAnswer { return berth.RememberedAnswer(r) })
	return api.WriteJSON(w, http.StatusOK, rememberedList{answers})
}

func (s *server) forgetAnswer(w http.ResponseWriter, r *http.Request, c chat.Chat) error {
	return noContent(w, s.Chats.Forget(r.Context(), c, r.PathValue("answer")))
}
