package e2e

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// issued is one of each thing that a key or a sign-in can hand out.
type issued struct {
	chat          *berth.Chat
	token         string
	link, preview *url.URL
	relay         session
}

func (s *server) issue(t *testing.T) issued {
	chat := s.chat(t, berth.ChatOptions{})
	shell(t, chat, `setsid -f node -e 'require("http").createServer((q, r) => r.setHeader("cache-control", "max-age=60").end()).listen(8123)' >/dev/null 2>&1`)
	tb.Eventually(t, "it listens", func() bool { return slices.Equal(tb.Must(chat.Ports(t.Context()))(t), []int{8123}) })
	uploaded := s.uploadForm(t, "/agents/a/snapshots/default/chat/api/upload", "a.txt=text").lines(t)[0]
	return issued{
		chat:    chat,
		relay:   s.announced(run(s.request(t, "POST", chatAPI, `{"message": "TEXT", "agent_type": "codex"}`).lines(t))),
		token:   tb.Must(chat.NewToken(t.Context(), berth.TokenOptions{}))(t).Token,
		link:    tb.Must(url.Parse(uploaded["files"].([]any)[0].(object)["url"].(string)))(t),
		preview: tb.Must(url.Parse(tb.Must(chat.NewPreview(t.Context(), berth.PreviewOptions{Port: 8123}))(t).URL))(t),
	}
}

// visit asks a server for the preview, as a browser that has opened its link.
func (i issued) visit(t *testing.T, s *server) reply {
	req := tb.Must(http.NewRequest("GET", s.url, nil))(t)
	req.Host = i.preview.Host
	req.AddCookie(&http.Cookie{Name: "berth-preview", Value: i.preview.Query().Get("token")})
	resp, err := http.DefaultClient.Do(req)
	tb.Check(t, err)
	defer resp.Body.Close()
	return reply{status: resp.StatusCode, header: resp.Header}
}

// works checks that each of them opens what it is for at a server, or that none does.
func (i issued) works(t *testing.T, what string, s *server, want bool) {
	t.Helper()
	got := []int{
		s.request(t, "GET", "/v1/chats/"+i.chat.ID+"/calls", "", "Authorization", i.token).status,
		s.request(t, "GET", i.link.RequestURI(), "", "Authorization", "").status,
		i.visit(t, s).status,
	}
	if got[2] == http.StatusServiceUnavailable { // A restart has parked the chat, which only a good cookie is told.
		got[2] = http.StatusOK
	}
	status := map[bool]int{true: http.StatusOK, false: http.StatusUnauthorized}[want]
	tb.Equal(t, "the chat token, link and preview of "+what, got, []int{status, status, status})
	// A single machine's relay sessions end with its process too, so only their end is sure.
	if answer := (session{s, i.relay.id, i.relay.token}).respond(t, object{"requestId": "none"}); !want {
		tb.Equal(t, "the relay session of "+what, answer.status, status)
	}
}

// signedIn returns the server as a browser sees it that has signed in with s's key.
func (s *server) signedIn(t *testing.T) *server {
	code := path.Base(tb.Must(s.NewSignInLink(t.Context()))(t).URL)
	view := *s
	view.key = s.request(t, "POST", "/v1/sign-in", marshal(object{"code": code})).lines(t)[0]["token"].(string)
	view.Client = berth.NewClient(s.url, view.key)
	return &view
}

// restartWith gives the server another admin key.
func (s *server) restartWith(t *testing.T, key string) {
	tb.Check(t, s.stop())
	s.env = append(slices.Clone(s.env), "BERTH_TOKEN="+key)
	s.start(t)
	s.key, s.Client = key, berth.NewClient(s.url, key)
}

// onOneAndTwo runs a test with a server in both parts, and with two nodes of a cluster.
func onOneAndTwo(t *testing.T, test func(t *testing.T, issuing, asked *server)) {
	t.Run("one machine", func(t *testing.T) {
		s := newServer(t)
		test(t, s, s)
	})
	t.Run("cluster", func(t *testing.T) {
		c := newCluster(t)
		test(t, c.a, c.b)
	})
}

func TestChangingTheAdminKeyEndsWhatItIssued(t *testing.T) {
	t.Parallel()
	onOneAndTwo(t, func(t *testing.T, issuing, asked *server) {
		restart := func(key string) {
			for _, s := range slices.Compact([]*server{issuing, asked}) {
				s.restartWith(t, key)
			}
		}
		tenant := issuing.as(t, "a")
		byAdmin, byTenant, byBrowser := issuing.issue(t), tenant.issue(t), tenant.signedIn(t).issue(t)
		restart(adminKey)
		byAdmin.works(t, "a key that is unchanged", asked, true)
		byBrowser.works(t, "a sign-in", asked, true)

		restart("second-admin-key")
		byAdmin.works(t, "the first key", asked, false)
		byBrowser.works(t, "a sign-in under the first key", asked, false)
		byTenant.works(t, "a tenant's key", asked, true)
		bySecond := issuing.issue(t)
		bySecond.works(t, "the second key", asked, true)

		restart("third-admin-key")
		bySecond.works(t, "the second key, after its time", asked, false)
	})
}

// The first release signed everything with the link secret alone, as this test does.
func TestTokensAndLinksOutlastAnUpgrade(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	sign := func(subject, detail string) string {
		mac := hmac.New(sha256.New, bytes.TrimSpace(tb.Must(os.ReadFile(s.dir+"/link-secret"))(t)))
		fmt.Fprintf(mac, "%q %q", subject, detail)
		return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
	}
	old := s.issue(t)
	parts, expires := strings.Split(old.token, "."), old.link.Query().Get("expires")
	claims := "bct.admin." + parts[2] + "." + parts[3]
	old.token = claims + "." + sign(claims, "")
	old.link.RawQuery = "expires=" + expires + "&signature=" + sign(old.link.Path, expires)
	claims = base64.RawURLEncoding.EncodeToString([]byte(marshal(object{"KeyID": "admin", "ChatID": old.chat.ID, "ChatKey": parts[2], "Port": 8123, "Expires": "2999-01-01T00:00:00Z"})))
	old.preview.RawQuery = "token=" + claims + "." + sign("preview", claims)
	old.works(t, "the first release", s, true)
}

func TestSignOutAndRevocationEndWhatWasIssued(t *testing.T) {
	t.Parallel()
	onOneAndTwo(t, func(t *testing.T, issuing, asked *server) {
		tenant := issuing.as(t, "a")
		browser := tenant.signedIn(t)
		byBrowser, byOther, byKey := browser.issue(t), tenant.signedIn(t).issue(t), tenant.issue(t)
		byBrowser.works(t, "a sign-in", asked, true)
		tb.Equal(t, "what the browser may keep of its preview", byBrowser.visit(t, asked).header.Values("Cache-Control"), []string{"no-store"})
		tb.Equal(t, "and of a key's", byKey.visit(t, asked).header.Get("Cache-Control"), "max-age=60")

		stream := asked.open(t, "GET", "/v1/chats/"+byBrowser.chat.ID+"/events?follow=true", "", "Authorization", byBrowser.token)
		defer stream.Body.Close()
		tb.Equal(t, "a stream", stream.StatusCode, 200)
		browser.request(t, "DELETE", "/v1/sign-in", "").is(t, 204)
		_, _ = io.Copy(io.Discard, stream.Body) // It would go on for ever.
		byBrowser.works(t, "a sign-in that has ended", asked, false)
		byOther.works(t, "another sign-in", asked, true)
		byKey.works(t, "its key", asked, true)

		renamed := strings.Replace(byBrowser.link.RawQuery, strings.Split(byBrowser.token, ".")[1], tenant.keyID, 1)
		asked.request(t, "GET", byBrowser.link.Path+"?"+renamed, "").is(t, 401, "signature is wrong")

		tb.Check(t, issuing.RevokeKey(t.Context(), tenant.keyID))
		byOther.works(t, "a revoked key's sign-in", asked, false)
		byKey.works(t, "a revoked key", asked, false)
	})
}

func TestRevokingEndsARelayListener(t *testing.T) {
	t.Parallel()
	admin := sharedServer(t)
	s := admin.as(t, unique())
	pair := s.announced(run(s.request(t, "POST", chatAPI, `{"message": "TEXT", "agent_type": "codex"}`).lines(t)))
	stream := admin.open(t, "GET", "/agent-api/relay/events?"+url.Values{"sessionId": {pair.id}, "token": {pair.token}}.Encode(), "")
	defer stream.Body.Close()
	tb.Equal(t, "status", stream.StatusCode, 200)
	tb.Check(t, admin.RevokeKey(t.Context(), s.keyID))
	tb.Contains(t, "the stream, to its end", string(tb.Must(io.ReadAll(stream.Body))(t)), "ready")
}
