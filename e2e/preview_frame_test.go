package e2e

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// A browser has opened a preview's link, and has its cookies. What real ones do with a frame is in sdk/test/preview.test.js.
type browser struct {
	berth.Preview
	t             *testing.T
	s             *server
	host, cookies string
	first         reply // to the link
}

func (s *server) browse(t *testing.T, chat *berth.Chat, opts berth.PreviewOptions) browser {
	b := browser{Preview: tb.Must(chat.NewPreview(t.Context(), opts))(t), t: t, s: s}
	link := tb.Must(url.Parse(b.URL))(t)
	b.host = link.Host
	b.first = b.get(link.RequestURI())
	for _, cookie := range b.first.header["Set-Cookie"] {
		pair, _, _ := strings.Cut(cookie, ";")
		b.cookies += pair + "; "
	}
	return b
}

func (b browser) open(method, path, body string, headers ...string) *http.Response {
	req := tb.Must(http.NewRequestWithContext(b.t.Context(), method, b.s.url+path, strings.NewReader(body)))(b.t)
	req.Host, req.Close = b.host, !slices.Contains(headers, "Upgrade")
	for pair := range slices.Chunk(append([]string{"Cookie", b.cookies}, headers...), 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return tb.Must(http.DefaultTransport.RoundTrip(req))(b.t)
}

func (b browser) do(method, path, body string, headers ...string) reply {
	resp := b.open(method, path, body, headers...)
	defer resp.Body.Close()
	return reply{resp.StatusCode, resp.Header, string(tb.Must(io.ReadAll(resp.Body))(b.t))}
}

func (b browser) get(path string, headers ...string) reply { return b.do("GET", path, "", headers...) }

var inFrame = []string{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe"}

func TestPreviewOfAFolder(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-live=1")
	chat := s.chat(t, berth.ChatOptions{})
	say(t, chat, `SHELL mkdir -p 'artifacts/a b'; echo secret > key; cd artifacts; ln -s ../key link; echo '<p>one' > 'a b/index.html'; echo 1 > app.js; touch '<b>.css'`)
	first, latest := s.browse(t, chat, berth.PreviewOptions{Dir: "artifacts", Turn: new(1), Path: "/a%20b?x=1#y"}), s.browse(t, chat, berth.PreviewOptions{Dir: "/workspace/artifacts/"})
	say(t, chat, `SHELL echo '<p>two' > 'artifacts/a b/index.html'`)
	shell(t, s.chat(t, berth.ChatOptions{}), "true")

	tb.Equal(t, "where its link leads", first.first.header.Get("Location"), "/a%20b?x=1#y")
	tb.Equal(t, "a directory", first.get("/a%20b?x=1").header.Get("Location"), "/a%20b/?x=1")
	tb.Equal(t, "as of each turn", first.get("/a%20b/").body+latest.get("/a%20b/").body, "<p>one\n<p>two\n")
	script := first.get("/app.js")
	tb.Equal(t, "a script may run", []string{script.header.Get("Content-Type"), script.header.Get("Content-Security-Policy")}, []string{"text/javascript; charset=utf-8", ""})
	first.get("/").is(t, 200, `href="./%3Cb%3E.css">&lt;b&gt;.css`)
	for _, path := range []string{"/link", "/%2e%2e/key", "/../key", "/none"} {
		tb.Equal(t, path, first.get(path).status == 200, false)
	}
	tb.Equal(t, "another folder's cookie", first.get("/", "Cookie", latest.cookies).status, 401)
	tb.Equal(t, "it has been woken", tb.Must(s.Chat(t.Context(), chat.ID))(t).Live, false)

	put(t, chat, "artifacts/app.js", "written")
	say(t, chat, "SHELL echo undone > artifacts/app.js")
	tb.Check(t, chat.RewindTo(t.Context(), berth.RewindOptions{BeforeTurn: new(3)}))
	tb.Equal(t, "after an undo", latest.get("/app.js").body, "written")

	for want, opts := range map[string]berth.PreviewOptions{
		"either port": {}, "must be in /workspace": {Dir: "../etc"}, "not a directory": {Dir: "key"}, `begin with one "/"`: {Port: 1, Path: "//elsewhere.invalid"},
		"not an origin": {Port: 1, EmbedOrigins: []string{"https://a.test; script-src *"}}, "needs embed_origins": {Port: 1, ReportErrors: true},
	} {
		_, err := chat.NewPreview(t.Context(), opts)
		tb.Contains(t, "the error", err.Error(), want)
	}
	first.get(strings.Replace(first.URL[strings.Index(first.URL, "/.berth"):], "path=", `path=/%5Celsewhere.invalid&x=`, 1)).is(t, 422)
}

func TestAPreviewKeepsPathsAndRedirects(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{Services: []berth.Service{{Name: "web", Port: 81, Cmd: "node", Args: []string{"-e",
		`let asked; http.createServer((q, r) => !asked ? asked = q.destroy() : r.writeHead(302, {location: q.headers.to ?? "/"}).end(q.url)).listen(81)`}}}})
	page := s.browse(t, chat, berth.PreviewOptions{Port: 81})
	tb.Equal(t, "a path, in a request that is dropped at first", page.get("/via/https://a.test/../b").body, "/via/https://a.test/../b")
	for to, want := range map[string]string{
		"http://localhost:81": "/", "http://LOCALHOST:81?a=1": "/?a=1", "http://127.0.0.1:81/x#y": "/x#y", "http://0.0.0.0:81//a.test": "/a.test", "https://[::1]:81/x": "/x",
		"http://localhost:810/": "", "http://localhost/": "", "http://localhost:81@a.test/": "",
	} {
		tb.Equal(t, to, page.get("/", "To", to).header.Get("Location"), cmp.Or(want, to))
	}
}

func TestATokenHasOnlyTokensPreviews(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{})
	token := tb.Must(chat.NewToken(t.Context(), berth.TokenOptions{Scopes: []berth.Scope{berth.ScopePreview}}))(t).Token
	ask := func(method, path, body string) reply {
		return s.request(t, method, "/v1/chats/"+chat.ID+"/previews"+path, body, "Authorization", token)
	}
	keys := tb.Must(chat.NewPreview(t.Context(), berth.PreviewOptions{Port: 1, TTLSeconds: 604800}))(t)
	ask("GET", "", "").is(t, 200, `"previews":[]`)
	ask("DELETE", "/"+keys.ID, "").is(t, 404)
	ask("POST", "", `{"port": 1, "ttl_seconds": 86401}`).is(t, 422, "a day at most")
	ask("POST", "", `{"port": 1}`).is(t, 201)
	own := tb.Must(chat.Previews(t.Context()))(t)[1]
	ask("GET", "", "").is(t, 200, own.ID)
	ask("DELETE", "/"+own.ID, "").is(t, 204)
}

func TestPreviewInAFrame(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	const html = "<!-- <head> --><!DOCTYPE html>\n<html a='>'><head><header>"
	chat := s.chat(t, berth.ChatOptions{Env: map[string]string{"HTML": html}, Services: []berth.Service{{Name: "web", Port: 80, Cmd: "node", Args: []string{"-e", `
		http.createServer((q, r) => r.writeHead(200, {"content-type": q.url == "/" ? "text/html" : "text/plain", "x-frame-options": "DENY", "set-cookie": "a=1; SameSite=Lax",
			"content-security-policy": "img-src *; frame-ancestors 'none'"}).end(process.env.HTML))
		.on("upgrade", (q, socket) => socket.on("error", () => {}).write("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")).listen(80)`}}}})
	opts := berth.PreviewOptions{Port: 80}
	plain := s.browse(t, chat, opts)
	opts.EmbedOrigins = []string{"https://App.test/"}
	quiet := s.browse(t, chat, opts)
	opts.ReportErrors = true
	reporting := s.browse(t, chat, opts)
	tb.Equal(t, "they share an origin", []string{quiet.host, reporting.host}, []string{plain.host, plain.host})

	tb.Equal(t, "a reply that is no frame's", plain.get("/").header.Get("X-Frame-Options"), "DENY")
	plain.get("/", inFrame...).is(t, 403, "embed_origins")
	_, quiet.cookies, _ = strings.Cut(quiet.cookies, "; ") // A frame in another site has only the second.
	framed := quiet.get("/", inFrame...)
	tb.Equal(t, "a frame's", append(slices.Concat(framed.header["Content-Security-Policy"], framed.header["Set-Cookie"]), framed.header.Get("X-Frame-Options"), framed.body),
		[]string{"img-src *", "frame-ancestors 'self' https://app.test", "a=1; SameSite=None; Secure; Partitioned", "", html})
	tb.Equal(t, "with report_errors", reporting.get("/", inFrame...).body, strings.Replace(html, "<header>", `<script src="/.berth/report.js"></script><header>`, 1))
	tb.Equal(t, "what is no page in a frame", reporting.get("/text", inFrame...).body+reporting.get("/").body+reporting.get("/", "Sec-Fetch-Dest", "document").body, html+html+html)

	// A frame that comes back with no cookie.
	cookieless := quiet
	cookieless.cookies = ""
	check := cookieless.get(quiet.URL[strings.Index(quiet.URL, "/.berth"):], inFrame...).header.Get("Location")
	tb.Equal(t, "one that has its cookie", quiet.get(check, inFrame...).header.Get("Location"), "/")
	cookieless.get("/", inFrame...).is(t, 401)
	cookieless.host = tb.Must(url.Parse(cookieless.get(check, inFrame...).header.Get("Location")))(t).Host
	tb.Equal(t, "on its secret origin", cookieless.get("/", inFrame...).body, html)
	guessed := cookieless
	guessed.host = strings.Replace(cookieless.host, quiet.ID[len("preview_"):], plain.ID[len("preview_"):], 1)
	guessed.get("/").is(t, 401)

	tb.Equal(t, "the list", tb.Must(chat.Previews(t.Context()))(t)[1], quiet.Preview)
	socket := quiet.open("GET", "/", "", "Connection", "Upgrade", "Upgrade", "websocket")
	defer socket.Body.Close()
	tb.Equal(t, "a socket", socket.StatusCode, 101)
	tb.Check(t, chat.RevokePreview(t.Context(), quiet.ID))
	_, _ = io.ReadAll(socket.Body) // until the revocation ends it
	tb.Equal(t, "once it is revoked", []int{quiet.get("/").status, cookieless.get("/").status, plain.get("/").status}, []int{401, 401, 200})
	refused(t, chat.RevokePreview(t.Context(), quiet.ID), 404, "preview_not_found")
}
