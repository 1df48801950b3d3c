package e2e

import (
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

func TestClientsAreToldOfAReplyThatEndedEarly(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	term := terminal{t, []string{"BERTH_URL=" + s.url}}
	for _, c := range []struct{ message, reason, words string }{{"LENGTH", "length", "cut short"}, {"REFUSE", "content_filter", "refused"}} {
		chat := s.chat(t, berth.ChatOptions{})
		term.run("", "run", "--chat", chat.ID, c.message).want(t, 1, "· "+c.words+" ·")
		tb.Contains(t, "chats show", term.run("", "chats", "show", chat.ID).want(t, 0).stdout, "("+c.words+": ")
		lines := s.run(t, "/agent-api/run", object{"session_id": chat.ID, "message": c.message})
		tb.Equal(t, "Giselle's result", lines.field("result", "status")+" "+lines.field("result", "finish_reason"), "error "+c.reason)
	}
}
