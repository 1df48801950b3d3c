package e2e

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	tb "github.com/berth/berth/internal/testbed"
)

// sdk/test has the tests with Vercel's own SDK. These need a server with settings of its own.

func sessionPath(t *testing.T, r reply) string {
	t.Helper()
	r.is(t, 200)
	return fmt.Sprint(vercel2, "/sessions/", r.lines(t)[0]["session"].(object)["id"])
}

func commandPath(t *testing.T, session string, r reply) string {
	t.Helper()
	r.is(t, 200)
	return fmt.Sprint(session, "/cmd/", r.lines(t)[0]["command"].(object)["id"])
}

// interact runs a command on a session's terminal, and returns all frames that it sends.
func interact(t *testing.T, s *server, session, command string, args ...string) (frames string) {
	t.Helper()
	offer := s.request(t, "POST", session+"/interactive", "{}").lines(t)[0]
	conn, _, err := websocket.Dial(t.Context(), fmt.Sprint(offer["url"], "?token=", url.QueryEscape(offer["token"].(string))), nil) //nolint:bodyclose // The socket owns it.
	tb.Check(t, err)
	tb.Check(t, wsjson.Write(t.Context(), conn, object{"type": "start", "command": command, "args": args}))
	for {
		_, data, err := conn.Read(t.Context())
		if frames += string(data); err != nil {
			return frames
		}
	}
}

func TestVercelsAPI(t *testing.T) {
	t.Parallel()
	receiver := newReceiver(t)
	host := fmt.Sprint("host.berth.internal:", tb.Must(url.Parse(receiver.URL))(t).Port())
	s := configured(t, fmt.Sprintf("[network]\nceiling = [%q]\ndefault = ['none']", host), "--client-timeout=2s")
	session := sessionPath(t, s.request(t, "POST", vercel2, ""))

	t.Run("both forms of a policy inject headers", func(t *testing.T) {
		for i, policy := range []object{
			{"mode": "custom", "allowedDomains": []string{host}, "injectionRules": []object{{"domain": host, "headers": object{"x-key": "secret0"}}}},
			{"allow": object{host: []object{{"transform": []object{{"headers": object{"x-key": "secret1"}}}}}}},
		} {
			s.request(t, "POST", session+"/network-policy", marshal(policy)).is(t, 200, `"headerNames":["x-key"]`)
			s.request(t, "POST", session+"/cmd", marshal(object{"command": "curl", "args": []string{"-fs", host}, "wait": true})).is(t, 200, `"exitCode":0`)
			tb.Equal(t, "the header", receiver.await(t, i+1)[i].header.Get("X-Key"), fmt.Sprint("secret", i))
		}
	})
	t.Run("input waits for a slow command, and can be repeated", func(t *testing.T) {
		const size = 1 << 20
		script := "until [ -e go ]; do sleep 0.05; done; wc -c"
		command := commandPath(t, session, s.request(t, "POST", session+"/cmd", marshal(object{"command": "sh", "args": []string{"-c", script}, "attachStdin": true})))
		write := marshal(object{"data": make([]byte, size), "offset": 0, "close": true})
		stalled := s.request(t, "POST", command+"/stdin", write)
		stalled.is(t, 504)
		if written := stalled.lines(t)[0]["error"].(object)["bytesWritten"].(float64); written <= 0 || written >= size {
			t.Errorf("%v bytes are written", written)
		}
		s.request(t, "POST", command+"/stdin", marshal(object{"offset": size})).is(t, 409, "offset")
		s.request(t, "POST", session+"/fs/mkdir", `{"path": "go"}`).is(t, 200)
		tb.Eventually(t, "it is all written", func() bool { return s.request(t, "POST", command+"/stdin", write).status == 200 })
		s.request(t, "GET", command+"/logs", "").is(t, 200, fmt.Sprint(size))
	})
	t.Run("a terminal's token ends with its key", func(t *testing.T) {
		tenant := s.as(t, "one")
		own := sessionPath(t, tenant.request(t, "POST", vercel2, ""))
		link := own + "/interactive?token=" + url.QueryEscape(tenant.request(t, "POST", own+"/interactive", "").lines(t)[0]["token"].(string))
		s.request(t, "GET", link, "").is(t, 400, "WebSocket")
		tb.Check(t, s.RevokeKey(t.Context(), tenant.keyID))
		s.request(t, "GET", link, "").is(t, 401)
	})
}
