package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptrace"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	tb "github.com/berth/berth/internal/testbed"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

func TestPostgres(t *testing.T) {
	t.Parallel()
	needBinary(t)
	database := tb.NewPostgres(t)
	setting := "BERTH_DATABASE_URL=" + database.NewDatabase(t)
	s := newBinary(t, setting)
	chat := s.chat(t, berth.ChatOptions{CLI: berth.Codex})
	say(t, chat, "SHELL echo kept > note")

	// How the turn ends depends on how soon the database is back. It ends once, with every event that was seen.
	seen := try(t, chat, "SLOW 30", once[event.TextDelta](func() {
		database.Crash()
		database.Start(t)
	}))
	t.Log("across a restart, the turn is", seen.Status)

	mark := unique()
	stream := s.open(t, "POST", "/v1/chats/"+chat.ID+"/turns", marshal(object{"message": "SLOW 1000 " + mark}))
	defer stream.Body.Close()
	tb.Eventually(t, "the model is called", func() bool { return len(scriptedModel.Requests(mark)) > 0 })
	database.Crash()
	_, err := s.NewChat(t.Context(), berth.ChatOptions{ID: "refused"})
	refused(t, err, 503, "database_unavailable")
	tb.Equal(t, "readiness and health", []int{s.request(t, "GET", "/readyz", "").status, s.request(t, "GET", "/healthz", "").status}, []int{503, 200})
	tb.Eventually(t, "the turn has given up", func() bool { return strings.Contains(s.log(), "cannot store the end of a turn") })
	database.Start(t)
	tb.Eventually(t, "its end is stored", func() bool { return !tb.Must(s.Chat(t.Context(), chat.ID))(t).Running })
	tb.Equal(t, "the chat that was refused", s.request(t, "GET", "/v1/chats/refused", "").status, 404)

	s.kill()
	s.start(t)
	ends := s.ends(t, chat)
	tb.Equal(t, "how the third and last turn ended", ends[2:], []string{"database_unavailable"})
	tb.Equal(t, "its memory", say(t, chat, "RECALL").Text(), "First prompt: SHELL echo kept > note")
	tb.Equal(t, "its files", shell(t, chat, "cat note"), "kept")
	tb.Check(t, s.stop())

	sqlite := t.TempDir()
	tb.Check(t, os.WriteFile(sqlite+"/berth.db", nil, 0o600))
	for _, c := range []struct{ dir, setting, want string }{
		{s.dir, "BERTH_DATABASE_URL=", "has its chats in PostgreSQL"},
		{s.dir, "BERTH_DATABASE_URL=" + database.NewDatabase(t), "does not belong"},
		{t.TempDir(), setting, "does not belong"},
		{sqlite, setting, "has its chats in SQLite"},
		{t.TempDir(), "BERTH_DATABASE_URL=mysql://user:secret@", "is not a URL such as"},
	} {
		cmd := exec.Command(tb.Binary(t), "chats", "--data-dir", c.dir)
		cmd.Env = environ(c.setting)
		out, _ := cmd.CombinedOutput()
		tb.Contains(t, c.setting, string(out), c.want)
	}
}

func TestAnswerThatCannotBeStored(t *testing.T) {
	t.Parallel()
	database := tb.NewPostgres(t)
	s := newServer(t, "BERTH_DATABASE_URL="+database.NewDatabase(t))
	chat := s.chat(t, berth.ChatOptions{Approvals: berth.ApprovalsAlways})
	path := "/v1/chats/" + chat.ID
	call := s.watch(t, "POST", path+"/turns", `{"message": "SHELL touch approved"}`)("call.requested")["id"]

	// The database goes once the server has found the chat, and asks for the body.
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got100Continue: database.Crash})
	req := tb.Must(http.NewRequestWithContext(ctx, "POST", fmt.Sprint(s.url, path, "/calls/", call), strings.NewReader(`{"approved": true}`)))(t)
	req.Header = http.Header{"Authorization": {adminKey}, "Expect": {"100-continue"}}
	resp, err := (&http.Transport{ExpectContinueTimeout: time.Hour, DisableKeepAlives: true}).RoundTrip(req)
	tb.Check(t, err)
	defer resp.Body.Close()
	tb.Equal(t, "status", resp.StatusCode, 503)
	database.Start(t)
	tb.Eventually(t, "the turn has ended", func() bool { return !via(t, s, chat).Running })
	tb.Equal(t, "files", shell(t, chat, "ls"), "")
}
