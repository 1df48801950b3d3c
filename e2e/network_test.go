package e2e

import (
	"archive/zip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

// needs skips the test unless script finds what it names.
func needs(t *testing.T, what, script string) {
	t.Helper()
	if exec.Command("sh", "-c", script).Run() != nil {
		t.Skip("it needs " + what)
	}
}

func TestRefusalIsExplained(t *testing.T) {
	t.Parallel()
	chat := sharedServer(t).chat(t, berth.ChatOptions{})
	result := say(t, chat, "SHELL git ls-remote http://elsewhere.invalid/x; git ls-remote https://elsewhere.invalid/x")
	tb.Contains(t, "what the agent sees", result.Text(), "The network policy (packages) does not allow elsewhere.invalid:80")
	tb.Contains(t, "notices", result.notices(), "elsewhere.invalid:80", "elsewhere.invalid:443")
}

func TestNoNetwork(t *testing.T) {
	t.Parallel()
	tb.NotQuick(t, "it uses the machine's registries")
	s := sharedServer(t)
	var notices string
	_, err := s.Build(t.Context(), berth.Build{Network: berth.Network{berth.NetworkNone}, Steps: []berth.Step{sh("npm install lodash")}}, func(e berth.BuildEvent) {
		if e.Type == "notice" {
			notices += e.Text
		}
	})
	buildFailed(t, err, "step_failed", "403")
	tb.Contains(t, "notices", notices, "(none) does not allow")

	const serve = `node -e 'require("http").createServer((_, r) => r.end("mine")).listen(3000, () => console.log("up"))'`
	chat := s.chat(t, berth.ChatOptions{Network: berth.Network{}})
	tb.Equal(t, "its own servers", shell(t, chat, "read < <("+serve+`); node -e 'fetch("http://localhost:3000").then(r => r.text()).then(console.log)'`), "mine")
}

func TestGoModules(t *testing.T) {
	t.Parallel()
	tb.NotQuick(t, "it uses the machine's registries")
	needs(t, "Go to be installed under /usr", `case "$(command -v go)" in /usr/*) ;; *) false; esac`)
	chat := sharedServer(t).chat(t, berth.ChatOptions{})
	tb.Contains(t, "output", shell(t, chat, "go mod init x; go mod download -json github.com/google/uuid@v1.6.0"), `"Sum": "h1:`)
}

func TestYarn(t *testing.T) {
	t.Parallel()
	tb.NotQuick(t, "it uses the machine's registries")
	chat := sharedServer(t).chat(t, berth.ChatOptions{})
	shell(t, chat, `echo '{"dependencies": {"is-number": "7"}}' > package.json; npx -y yarn@1.22.22 install; test -d node_modules/is-number`)
}

func TestApt(t *testing.T) {
	t.Parallel()
	tb.NotQuick(t, "it uses the machine's registries")
	needs(t, "apt", "command -v apt-get")
	if layer.HostFormat() != layer.Shifted {
		t.Skip("only a root server can change /usr")
	}
	// PostgreSQL needs what its installation makes, even if the host has it.
	chat := sharedServer(t).on(t, berth.Build{Steps: []berth.Step{sh("sudo apt-get install -y --reinstall hello postgresql")}})
	tb.Equal(t, "output", shell(t, chat, "hello"), "Hello, world!")
	tb.Contains(t, "PostgreSQL", shell(t, chat, "service postgresql start; sudo -u postgres psql -Atc 'select 6 * 7'; su - postgres -c 'psql -Atc \"select 43\"'"), "42\n43")
}

func TestChromium(t *testing.T) {
	t.Parallel()
	tb.NotQuick(t, "it starts a browser")
	needs(t, "Debian's Chromium", "test -x /usr/bin/chromium")
	chat := sharedServer(t).chat(t, berth.ChatOptions{})
	const serve = `node -e 'require("http").createServer((_, r) => r.end("<html><script>document.write(6 * 7)</script>")).listen(3000, () => console.log("up"))'`
	tb.Contains(t, "the page", shell(t, chat, "read < <("+serve+"); chromium --headless --dump-dom http://localhost:3000 2>/dev/null"), "<body>42</body>")
}

func TestPip(t *testing.T) {
	t.Parallel()
	needs(t, "pip for /usr/bin/python3", "/usr/bin/python3 -m pip --version")
	const password, wheel = "index-password", "tiny-1.0-py3-none-any.whl"
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, got, _ := r.BasicAuth(); got != password {
			http.Error(w, "", http.StatusUnauthorized)
			return
		}
		if !strings.HasSuffix(r.URL.Path, wheel) {
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, `<!DOCTYPE html><a href="/%s">%[1]s</a>`, wheel)
			return
		}
		archive := zip.NewWriter(w)
		defer archive.Close()
		for name, content := range map[string]string{
			"tiny.py": "answer = 42", "tiny-1.0.dist-info/RECORD": "",
			"tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
			"tiny-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		} {
			f, _ := archive.Create(name)
			fmt.Fprint(f, content)
		}
	}))
	defer index.Close()
	s := newBinary(t, withRegistries, "PIP_INDEX_URL="+strings.Replace(index.URL, "//", "//user:"+password+"@", 1)+"/simple")
	chat := s.on(t, berth.Build{Steps: []berth.Step{sh("python3 -m pip install tiny")}})
	tb.Equal(t, "output", shell(t, chat, "python3 -c 'import tiny; print(tiny.answer)'; env | grep -c "+password+" || true"), "42\n0")
}

func TestPrivateGitServer(t *testing.T) {
	t.Parallel()
	remote := newGitServer(t)
	token := remote.credential("").Token
	remote.sh(t, "repo repo; echo from the server > README; publish first")
	s := configured(t, fmt.Sprintf(`
		network.credentials = [{ url = %q, username = "git", token_env = "GIT_TOKEN", ca_file = %q }]
		agents.coder = { cli = "codex", network = %q }`, remote.URL, remote.root+"/ca.pem", remote.Listener.Addr()), "GIT_TOKEN="+token)

	chat := s.chat(t, berth.ChatOptions{Agent: "coder"})
	result := say(t, chat, "SHELL export GIT_TRACE_CURL=/tmp/trace GIT_TRACE_REDACT=0; git clone -q "+remote.URL+"/repo.git && cd repo && cat README && "+
		"git commit -q --allow-empty -m 'from the agent' && git push -q origin HEAD:work")
	tb.Contains(t, "the answer", result.Text(), "from the server")
	tb.Equal(t, "what was pushed", remote.sh(t, "git -C repo.git log -1 --format=%s work"), "from the agent")
	tb.Equal(t, "in plain HTTP", shell(t, chat, "curl -sS "+strings.Replace(remote.URL, "https", "http", 1)+"/token"), "has the token: true")

	everything := shell(t, chat, "env; git config --list; cat /tmp/trace repo/.git/config; cat /proc/[0-9]*/environ 2>/dev/null || true; grep -rhas -e "+token+" -e 'Basic Z2l0' ~ /etc /run/berth/state || true")
	tb.Contains(t, "the trace", everything, "git-receive-pack")
	if strings.Contains(everything, token) || strings.Contains(everything, "Basic Z2l0") {
		t.Error("the agent can find the token")
	}

	// Public is not enough: the server is on loopback, and no credential goes with it.
	stranger := s.chat(t, berth.ChatOptions{Network: berth.Network{berth.NetworkPublic}})
	tb.Contains(t, "another chat", shell(t, stranger, "no_proxy= NO_PROXY= git ls-remote "+strings.Replace(remote.URL, "https", "http", 1)+"/repo.git || true"), "403")
}
