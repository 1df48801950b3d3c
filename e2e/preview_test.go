package e2e

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// It listens on IPv6 alone where it can, as Vite does.
const previewed = `const server = require("http").createServer((q, r) => r
	.writeHead(200, {"set-cookie": "own=1; Domain=localhost; Path=/", location: "http://localhost:8123/next"})
	.end(JSON.stringify([q.url, q.headers.host, q.headers.origin, q.headers.cookie])))
server.on("error", () => server.listen(8123, "127.0.0.1")).listen(8123, "::1")`

func TestPreview(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-live=1")
	tenant := s.as(t, "a")
	chat := tenant.chat(t, berth.ChatOptions{ID: "c"})
	shell(t, chat, "setsid -f node -e '"+previewed+"' >/dev/null 2>&1")
	tb.Eventually(t, "it listens", func() bool { return slices.Equal(tb.Must(chat.Ports(t.Context()))(t), []int{8123}) })

	get := func(host, path string, headers ...string) reply {
		req := tb.Must(http.NewRequest("GET", s.url+path, nil))(t)
		req.Host = host
		for pair := range slices.Chunk(headers, 2) {
			req.Header.Set(pair[0], pair[1])
		}
		resp, err := http.DefaultTransport.RoundTrip(req)
		tb.Check(t, err)
		defer resp.Body.Close()
		return reply{resp.StatusCode, resp.Header, string(tb.Must(io.ReadAll(resp.Body))(t))}
	}
	open := func(opts berth.PreviewOptions) (host, cookie string) {
		link := tb.Must(url.Parse(tb.Must(chat.NewPreview(t.Context(), opts))(t).URL))(t)
		tb.Equal(t, "a link that has been changed", get(link.Host, link.RequestURI()+"x").status, 401)
		opened := get(link.Host, link.RequestURI())
		tb.Equal(t, "where it leads", opened.header.Get("Location"), "/")
		cookie, _, _ = strings.Cut(opened.header.Get("Set-Cookie"), ";")
		return link.Host, cookie
	}
	host, cookie := open(berth.PreviewOptions{Port: 8123})
	page := get(host, "/v1/chats?a=%zz", "Cookie", "berth-preview=tossed; a=1; "+cookie+"; b=2", "Origin", "http://"+host)
	tb.Equal(t, "what the server sees", page.body, `["/v1/chats?a=%zz","localhost:8123","http://localhost:8123","a=1; b=2"]`)
	tb.Equal(t, "what it sends", []string{page.header.Get("Set-Cookie"), page.header.Get("Location")}, []string{"own=1; Path=/", "/next"})

	otherHost, otherCookie := open(berth.PreviewOptions{Port: 8124})
	tb.Contains(t, "a closed port", get(otherHost, "/", "Cookie", otherCookie).body, "Nothing answers HTTP on port 8124")
	tb.Equal(t, "the admin key", get(host, "/v1/chats", "Authorization", adminKey).status, 401)
	tb.Equal(t, "another port's cookie", get(host, "/", "Cookie", otherCookie).status, 401)
	tb.Equal(t, "another's socket", get(host, "/", "Cookie", cookie, "Origin", "http://"+otherHost).status, 403)
	tb.Equal(t, "another's script tag", get(host, "/", "Cookie", cookie, "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "script").status, 403)
	_, brief := open(berth.PreviewOptions{Port: 8123, TTLSeconds: 2})
	tb.Eventually(t, "a cookie expires", func() bool { return get(host, "/", "Cookie", brief).status == 401 })

	req := tb.Must(http.NewRequest("POST", s.url+"/v1/chats/c/previews", strings.NewReader(`{"port":1}`)))(t)
	req.Host, req.Header = "berth.example", http.Header{"Authorization": {tenant.key}}
	resp, err := http.DefaultClient.Do(req)
	tb.Check(t, err)
	defer resp.Body.Close()
	tb.Contains(t, "off loopback", string(tb.Must(io.ReadAll(resp.Body))(t)), "--preview-domain")

	shell(t, tenant.chat(t, berth.ChatOptions{}), "true")
	tb.Equal(t, "a parked chat's ports", tb.Must(chat.Ports(t.Context()))(t), []int{})
	tb.Contains(t, "a server that was no service", get(host, "/", "Cookie", cookie).body, "Nothing answers HTTP on port 8123")
	tb.Check(t, chat.Delete(t.Context()))
	tenant.chat(t, berth.ChatOptions{ID: "c"})
	tb.Equal(t, "a new chat of that id", get(host, "/", "Cookie", cookie).status, 401)
	chat = tb.Must(tenant.Chat(t.Context(), "c"))(t)
	host, cookie = open(berth.PreviewOptions{Port: 8123})
	tb.Check(t, s.RevokeKey(t.Context(), tenant.keyID))
	tb.Contains(t, "a revoked key", get(host, "/", "Cookie", cookie).body, "key has been revoked")
}

func TestPreviewDomain(t *testing.T) {
	t.Parallel()
	s := newBinary(t, "--public-url=https://api.example.com/berth", "--preview-domain=*.Previews.example.")
	link := tb.Must(s.chat(t, berth.ChatOptions{}).NewPreview(t.Context(), berth.PreviewOptions{Port: 80}))(t).URL
	tb.Contains(t, "the link", link, "https://p80-", ".previews.example/.berth/open?token=")
}
