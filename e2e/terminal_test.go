package e2e

import (
	"encoding/base64"
	tb "github.com/berth/berth/internal/testbed"
	"net/http"
	"testing"

	"github.com/coder/websocket"

	"github.com/berth/berth"
)

func TestTerminal(t *testing.T) {
	s := sharedServer(t)
	path := "/v1/chats/" + s.chat(t, berth.ChatOptions{}).ID + "/terminal?cols=90&rows=30"
	foreign := s.open(t, "GET", path, "", "Origin", "https://other.example")
	defer foreign.Body.Close()
	tb.Equal(t, "a foreign origin", foreign.StatusCode, http.StatusForbidden)
	key := foreign.Request.Header.Get("Authorization")[len("Bearer "):]
	conn, _, err := websocket.Dial(t.Context(), s.url+path, &websocket.DialOptions{ //nolint:bodyclose // The socket owns it.
		Subprotocols: []string{"berth.v1", "bearer." + base64.RawURLEncoding.EncodeToString([]byte(key))},
		HTTPHeader:   http.Header{"Origin": {s.url}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.CloseNow() //nolint:errcheck // The server may have closed it.
	tb.Equal(t, "subprotocol", conn.Subprotocol(), "berth.v1")
	tb.Equal(t, "resize", conn.Write(t.Context(), websocket.MessageText, []byte(`{"type":"resize","cols":100,"rows":40}`)), nil)
	script := `until [ "$(stty size)" = "40 100" ]; do :; done; echo $TERM $PWD >/dev/tty; exit 7` + "\n"
	tb.Equal(t, "input", conn.Write(t.Context(), websocket.MessageBinary, []byte(script)), nil)
	var screen []byte
	for {
		kind, data, err := conn.Read(t.Context())
		if err != nil {
			t.Fatalf("%v, after %q", err, screen)
		}
		if kind == websocket.MessageText {
			tb.Contains(t, "the last frame", string(data), `"type":"exit"`, `"exit_code":7`)
			break
		}
		screen = append(screen, data...)
	}
	tb.Contains(t, "the screen", string(screen), "xterm-256color /workspace")
}
