package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// TestEveryRouteIsGuarded has which scope opens which route.
func TestWhatScopesDoNotGive(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{Metadata: map[string]string{"plan": "private"}})
	say(t, chat, "SHELL mkdir dir /tmp/out; echo kept > /tmp/out/f; ln -s /tmp/out out; ln -s /tmp/out/f f; ln -s dir inner")
	token := tb.Must(chat.NewToken(t.Context(), berth.TokenOptions{Scopes: []berth.Scope{berth.ScopeWrite, berth.ScopeDiffs, berth.ScopeRewind}}))(t).Token
	ask := func(method, path, body string) reply {
		return s.request(t, method, "/v1/chats/"+chat.ID+path, body, "Authorization", token)
	}
	for _, path := range []string{"f", "out/f", "out/new/f"} {
		ask("PUT", "/files/"+path, "mine").is(t, 409, "path_conflict", "leads out")
	}
	ask("DELETE", "/files/out/f", "").is(t, 409)
	ask("POST", "/rename", `{"from":"dir","to":"out/dir"}`).is(t, 409)
	ask("GET", "/archive?path=out", "").is(t, 422, "behind a link")
	ask("PUT", "/files/inner/new/f", "mine").is(t, 204)
	tb.Equal(t, "the files", shell(t, chat, "ls -A /tmp/out; cat f dir/new/f"), "f\nkept\nmine")
	s.request(t, "PUT", "/v1/chats/"+chat.ID+"/files/f", "a key's").is(t, 204)

	tb.Equal(t, "the reply to a rewind", ask("POST", "/rewind", `{"turn":0}`).lines(t), []object{{"id": chat.ID}})
	s.request(t, "POST", "/v1/chats/"+chat.ID+"/tokens", `{"scopes":["admin"]}`).is(t, 422, "scopes")
	token = strings.Replace(token, "~write", "~terminal", 1)
	ask("GET", "/diff", "").is(t, 401)
}

func TestATerminalEndsWithItsToken(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	shell(t, chat, "true")
	for ttl := 1; ; ttl *= 2 { // On a slow machine, a token may expire before it is used.
		token := tb.Must(chat.NewToken(t.Context(), berth.TokenOptions{TTLSeconds: ttl, Scopes: []berth.Scope{berth.ScopeTerminal}}))(t).Token
		asBrowser := &websocket.DialOptions{Subprotocols: []string{"berth.v1", "bearer." + base64.RawURLEncoding.EncodeToString([]byte(token))}}
		conn, resp, err := websocket.Dial(t.Context(), s.url+"/v1/chats/"+chat.ID+"/terminal", asBrowser) //nolint:bodyclose // The socket owns it.
		if resp != nil && resp.StatusCode == 401 && ttl < 16 {
			continue
		}
		tb.Check(t, err)
		defer conn.CloseNow() //nolint:errcheck // The server has closed it.
		for {
			kind, frame, err := conn.Read(t.Context())
			if tb.Check(t, err); kind == websocket.MessageText {
				tb.Contains(t, "the last frame", string(frame), "token_expired")
				return
			}
		}
	}
}
