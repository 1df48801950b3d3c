package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	tb "github.com/berth/berth/internal/testbed"
)

// javaFetch prints what the URL in its argument gives.
const javaFetch = `cat > /tmp/Get.java <<'END'
class Get { public static void main(String[] a) throws Exception { java.net.URI.create(a[0]).toURL().openStream().transferTo(System.out); } }
END
java /tmp/Get.java`

func TestCredentialReachesEveryClient(t *testing.T) {
	t.Parallel()
	g := newGitServer(t)
	g.sh(t, "repo shop; echo one > word; publish one")
	chat := g.berth(t, "").chat(t, berth.ChatOptions{Network: g.network(), Credentials: []berth.Credential{g.credential(g.named)}})
	for program, script := range map[string]string{
		"curl":             "curl -sS",
		"env":              "env -i curl -sS", // with no proxy and no certificates named
		"wget":             "wget -qO-",
		"node":             `node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)'`,
		"/usr/bin/python3": `python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())'`,
		"java":             javaFetch,
	} {
		t.Run(strings.TrimPrefix(program, "/usr/bin/"), func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil || program == "java" && testing.Short() {
				t.Skip("it needs " + program)
			}
			tb.Contains(t, "the reply", shell(t, chat, script+" "+g.named+"/token"), "has the token: true")
		})
	}
	tb.Equal(t, "an address for SSH", shell(t, chat, "git clone -q git@"+egress.HostName+":shop.git; cat shop/word"), "one")
	tb.Contains(t, "the same server under a name with no credential", shell(t, chat, "curl -sSv "+g.URL+"/token"), "issuer: CN=git", "has the token: false")
}

func TestCredentialIsRenewedAndNeverShown(t *testing.T) {
	t.Parallel()
	g := newGitServer(t)
	g.sh(t, "repo shop; echo one > word; publish one; repo other; echo one > word; publish one")
	s, first := g.berth(t, "", onSQLite), g.credential(g.URL+"/shop")
	first.ReadOnly = true
	opts := g.options(berth.GitSource{URL: "/shop.git"})
	opts.Credentials = []berth.Credential{first}
	chat := s.chat(t, opts)
	result := say(t, chat, "SHELL git fetch && echo fetched; git push origin HEAD:work; git ls-remote "+g.URL+"/other.git; true")
	tb.Contains(t, "the turn", result.Text()+result.notices(), "fetched", "may only read", "a path outside")
	tb.Equal(t, "the branches", g.sh(t, "git -C shop.git branch"), "* main")

	g.token.Store(unique())
	second := g.credential(g.URL + "/shop.git")
	result = say(t, chat, "SHELL git fetch; echo waiting; until git push -q origin HEAD:work 2>/dev/null; do sleep 0.05; done", func(data event.Data) {
		if notice, ok := data.(event.Notice); ok && strings.Contains(notice.Text, "refused the token") {
			tb.Must(chat.Update(t.Context(), berth.ChatPatch{Credentials: []berth.Credential{second}}))(t)
		}
	})
	tb.Equal(t, "pushed in the same turn", g.sh(t, "git -C shop.git show work:word"), "one")

	inside := shell(t, chat, "env; git config --list; GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git fetch; cat /proc/[0-9]*/environ 2>/dev/null || true")
	shown := fmt.Sprint(inside, result, s.request(t, "GET", "/v1/chats", "").body, s.request(t, "GET", "/v1/audit", "").body, s.log())
	for _, token := range []string{first.Token, second.Token} {
		tb.Equal(t, "a token is shown or stored", strings.Contains(shown, token) || s.holds(t, token), false)
	}
	tb.Equal(t, "git has seen a header for it", strings.Contains(inside, "Authorization"), false)

	wide := g.credential(g.URL)
	second.ReadOnly = true
	tb.Must(chat.Update(t.Context(), berth.ChatPatch{Credentials: []berth.Credential{wide, second}}))(t)
	tb.Equal(t, "beside a wider credential", shell(t, chat, "git push -q origin HEAD:more 2>/dev/null || echo refused"), "refused")

	// Another change keeps it, and an empty list withdraws it.
	tb.Must(chat.Update(t.Context(), berth.ChatPatch{Model: new("other")}))(t)
	shell(t, chat, "git fetch")
	tb.Must(chat.Update(t.Context(), berth.ChatPatch{Credentials: []berth.Credential{}}))(t)
	shell(t, chat, "! git fetch")

	for credential, want := range map[berth.Credential]string{
		{URL: "https://elsewhere.invalid", Token: "t"}:         "more than this server allows",
		{URL: "git.example.invalid", Token: "t"}:               "url must be",
		{URL: g.URL + "/a/../b", Token: "t"}:                   "url must be",
		{URL: g.URL, Token: "t\nX: y"}:                         "not one line",
		{URL: g.URL, Username: "u"}:                            "must not be empty",
		{URL: g.URL, Token: "t", Username: "u", Header: "X-K"}: "cannot go with username",
	} {
		_, err := chat.Update(t.Context(), berth.ChatPatch{Credentials: []berth.Credential{credential}})
		tb.Contains(t, "the error", fmt.Sprint(err), want)
	}
}

func TestSourceAndCredentialInACluster(t *testing.T) {
	t.Parallel()
	g := newGitServer(t)
	g.sh(t, "repo shop; echo one > word; publish one")
	c := newCluster(t, withConfig(t, "network.ceiling = "+marshal(g.network())+"\nnetwork.default = 'none'"), "SSL_CERT_FILE="+g.root+"/ca.pem")
	made := tb.Must(c.a.NewChatWithProgress(t.Context(), g.options(berth.GitSource{URL: "/shop.git"}), func(event.SourceProgress) {}))(t)
	chat := tb.Must(c.b.Chat(t.Context(), made.ID))(t)
	tb.Equal(t, "its files, from the other node", readAt(t, chat, "word", 0), "one\n")
	g.token.Store(unique())
	tb.Must(chat.Update(t.Context(), berth.ChatPatch{Credentials: []berth.Credential{g.credential(g.URL)}}))(t)
	tb.Check(t, c.a.stop())
	tb.Equal(t, "after its node has gone", shell(t, chat, "git pull -q; cat word"), "one")
}
