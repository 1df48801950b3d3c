package e2e

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	berthserver "github.com/berth/berth/internal/server"
	tb "github.com/berth/berth/internal/testbed"
)

// useCache gives a server in this process a cache of its own.
func useCache(cfg *berthserver.Config, dir string) {
	getenv := cfg.Getenv
	cfg.Getenv = func(name string) string {
		if name == "BERTH_CACHE_DIR" {
			return dir
		}
		return getenv(name)
	}
}

// A tinyRegistry serves any version of the package "tiny", at /VERSION.tgz. Its command prints that version when asked,
// and otherwise notes it in /tmp/ran and waits, as a stub's does.
type tinyRegistry struct {
	*httptest.Server
	cache    string // for berth
	requests atomic.Int64
	before   atomic.Pointer[func(http.ResponseWriter, *http.Request) (serve bool)]
}

func newTinyRegistry(t *testing.T) *tinyRegistry {
	r := &tinyRegistry{cache: tb.TempDir(t)}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.requests.Add(1)
		if before := r.before.Load(); before != nil && !(*before)(w, req) {
			return
		}
		version := strings.TrimSuffix(req.URL.Path[1:], ".tgz")
		manifest := object{"name": "tiny", "version": version, "bin": object{"tiny": "run"}, "scripts": object{"postinstall": "false"}}
		zipped := gzip.NewWriter(w)
		archive := tar.NewWriter(zipped)
		_ = archive.AddFS(fstest.MapFS{ // npm may have gone.
			"package/package.json": {Data: []byte(marshal(manifest)), Mode: 0o600},
			"package/run":          {Data: fmt.Appendf(nil, "#!/bin/sh\n[ $# = 0 ] || exec echo %[1]s \"$@\"\necho %[1]s > /tmp/ran; exec cat\n", version), Mode: 0o700},
		})
		_, _ = archive.Close(), zipped.Close()
	}))
	t.Cleanup(r.Close)
	return r
}

// hold keeps each request waiting until release is called.
func (r *tinyRegistry) hold(t *testing.T) (release func()) {
	released := make(chan struct{})
	r.before.Store(new(func(_ http.ResponseWriter, req *http.Request) bool {
		select {
		case <-released:
		case <-req.Context().Done():
		}
		return true
	}))
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}

// A tiny is a stub whose program is a version of that package.
type tiny struct {
	stub
	bin string
}

func (r *tinyRegistry) cli(name, version string) tiny {
	return tiny{stub{name, r.URL + "/" + version + ".tgz"}, "tiny"}
}

func (d tiny) Info() driver.Info {
	info := d.stub.Info()
	info.Package, info.Bin, info.Executable = "tiny", d.bin, ""
	return info
}

func (r *tinyRegistry) offering(drivers ...driver.Driver) func(*berthserver.Config) {
	return func(cfg *berthserver.Config) {
		cfg.Drivers = drivers
		useCache(cfg, r.cache)
	}
}

// serve starts a server with these CLIs.
func (r *tinyRegistry) serve(t *testing.T, drivers []driver.Driver, settings ...string) *server {
	return (&server{inProcess: true, adjust: r.offering(drivers...)}).launch(t, settings...)
}

// restart restarts s with other CLIs.
func (r *tinyRegistry) restart(t *testing.T, s *server, drivers ...driver.Driver) {
	tb.Check(t, s.stop())
	s.adjust = r.offering(drivers...)
	s.start(t)
}

func (r *tinyRegistry) count(t *testing.T, pattern string) int {
	return len(tb.Must(filepath.Glob(filepath.Join(r.cache, pattern)))(t))
}

// ran returns the version of tiny that a chat's driver has started.
func ran(t *testing.T, chat *berth.Chat) string {
	return shell(t, chat, "until [ -s /tmp/ran ]; do sleep .01; done; cat /tmp/ran; rm /tmp/ran")
}

func TestInstallOnFirstNeed(t *testing.T) {
	t.Parallel()
	r := newTinyRegistry(t)
	release := r.hold(t)
	s := r.serve(t, []driver.Driver{r.cli("codex", "1.0.0"), r.cli("claude", "9.0.0")}, "--pool-memory=512", "--stall-timeout=3s")
	cancelled, other := s.chat(t, berth.ChatOptions{}), s.chat(t, berth.ChatOptions{})
	shell(t, s.chat(t, berth.ChatOptions{CLI: berth.Claude}), "true")
	tb.Equal(t, "installs before any turn", r.count(t, "installs/*.lock"), 0)

	result := try(t, cancelled, "TEXT", once[event.Notice](func() { tb.Check(t, cancelled.Cancel(t.Context())) }))
	tb.Equal(t, "a cancel in mid-install", result.Status, event.Cancelled)
	result = say(t, other, "TEXT", once[event.Notice](func() { time.AfterFunc(3500*time.Millisecond, release) })) // longer than a stall
	tb.Contains(t, "the notices", result.notices(), "Installing codex from npm")
	tb.Equal(t, "the next turn's", say(t, cancelled, "TEXT").notices(), "")
	tb.Equal(t, "downloads", r.requests.Load(), 1)
	tb.Equal(t, "what runs", ran(t, other), "1.0.0")
	tb.Equal(t, "what a sandbox sees", shell(t, other, "cd /run/berth/programs/*/; find . ! -type d | sort | xargs"),
		"./node_modules/.bin/tiny ./node_modules/tiny/package.json ./node_modules/tiny/run")

	tb.Check(t, os.RemoveAll(r.cache))
	tb.Contains(t, "after the cache was deleted", say(t, other, "TEXT").notices(), "Installing")
	tb.Equal(t, "what runs then", ran(t, other), "1.0.0")
}

func TestInstallFails(t *testing.T) {
	t.Parallel()
	r := newTinyRegistry(t)
	misnamed := r.cli("claude", "2.0.0")
	misnamed.bin = "other"
	s := r.serve(t, []driver.Driver{r.cli("codex", "1.0.0"), misnamed})
	try(t, s.chat(t, berth.ChatOptions{CLI: berth.Claude}), "TEXT").failed(t, "cli_install_failed", `no command "other", but has tiny`)

	r.before.Store(new(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusForbidden)
		return false
	}))
	chat := s.chat(t, berth.ChatOptions{})
	result := try(t, chat, "TEXT")
	result.failed(t, "cli_install_failed", "E403", `"berth install codex"`)
	tb.Equal(t, "a client is shown the registry", strings.Contains(result.Error.Message, r.URL), false)
	tb.Contains(t, "a command", shell(t, chat, "tiny --version 2>&1 || echo code $?"), "E403", "code 1")
	tb.Equal(t, "what is left", r.count(t, "clis/*")+r.count(t, "installs/*.partial"), 0)

	// A killed server leaves the same as one that is stopped, and what it has half written too.
	r.hold(t)
	try(t, chat, "TEXT", once[event.Notice](func() { tb.Check(t, chat.Cancel(t.Context())) }))
	tb.Check(t, s.stop())
	for _, used := range tb.Must(filepath.Glob(r.cache + "/installs/*.used"))(t) {
		tb.Check(t, os.MkdirAll(strings.TrimSuffix(used, "used")+"partial/node_modules/tiny", 0o755))
	}
	r.before.Store(nil)
	s.start(t)
	tb.Equal(t, "the answer", say(t, chat, "TEXT").Text(), tb.Greeting)
	tb.Eventually(t, "the leftovers are gone", func() bool { return r.count(t, "installs/*.partial") == 0 })
}

func TestUpgradeOfACLI(t *testing.T) {
	t.Parallel()
	r := newTinyRegistry(t)
	s := r.serve(t, []driver.Driver{r.cli("codex", "1.0.0")})
	instructions := "Be " + unique()
	recipe := berth.Build{Steps: []berth.Step{
		sh(`tiny 'in a' build > /opt/seen; echo '{"mcpServers": {}}' > ~/.codex/config.json`), {Instructions: &instructions},
		sh("mkdir -p ~/.local/bin; ln -s /bin/false ~/.local/bin/tiny; ln -sf /bin/false /opt/berth/bin/tiny"),
	}}
	built, _ := s.build(t, recipe)
	chat, plain := s.chat(t, berth.ChatOptions{SnapshotID: built}), s.chat(t, berth.ChatOptions{})
	say(t, chat, "TEXT first")
	tb.Equal(t, "before", ran(t, chat), "1.0.0")

	r.restart(t, s, r.cli("codex", "2.0.0"), r.cli("later", "2.0.0"))
	again, steps := s.build(t, recipe)
	tb.Equal(t, "the build", []any{again, len(steps)}, []any{built, 0})
	tb.Equal(t, "the command", shell(t, plain, "tiny --version 2>/tmp/progress; grep -c Installing /tmp/progress"), "2.0.0 --version\n1")
	tb.Equal(t, "the session", say(t, chat, "RECALL").Text(), "First prompt: TEXT first")
	tb.Equal(t, "after", ran(t, chat), "2.0.0")
	tb.Equal(t, "the build's files", shell(t, chat, "cat /opt/seen ~/.codex/config.json"), "1.0.0 in a build\n"+`{"mcpServers": {}}`)

	copies := func(snapshot string, cli berth.CLI) int {
		mark := unique()
		say(t, s.chat(t, berth.ChatOptions{SnapshotID: snapshot, CLI: cli}), "TEXT "+mark)
		return strings.Count(strings.Join(scriptedModel.Last(mark).Texts, " "), instructions)
	}
	tb.Equal(t, "copies of the instructions", copies(built, berth.Codex), 1)
	tb.Equal(t, "those for a CLI that is newer than the snapshot", copies(built, "later"), 1)
	codexOnly, _ := s.build(t, berth.Build{Base: built, Steps: []berth.Step{sh("rm /opt/berth/instructions.json")}})
	tb.Equal(t, "those that it gets of another CLI's own", copies(codexOnly, "later"), 0)
	released, _ := s.build(t, berth.Build{Base: codexOnly, Steps: []berth.Step{
		sh("cd; mkdir -p .gemini .claude; tee .gemini/GEMINI.md .claude/CLAUDE.md < .codex/AGENTS.md"),
	}})
	tb.Equal(t, "those that it gets of a released snapshot's", copies(released, "later"), 1)
	shell(t, chat, "grep -q browser ~/.later/config.json")

	// No server has started or stopped for a long time.
	for _, used := range tb.Must(filepath.Glob(r.cache + "/installs/*.used"))(t) {
		tb.Check(t, os.Chtimes(used, time.Time{}, time.Now().AddDate(0, -2, 0)))
	}
	tb.Equal(t, "installs", r.count(t, "clis/*"), 2)
	tb.Check(t, r.serve(t, []driver.Driver{r.cli("codex", "3.0.0")}).stop())
	tb.Equal(t, "installs after another server's start", r.count(t, "clis/*"), 1)
	tb.Equal(t, "the one in use", shell(t, plain, "tiny --version 2>&1"), "2.0.0 --version")
}

func TestInstallCommand(t *testing.T) {
	t.Parallel()
	needBinary(t)
	term := terminal{t, []string{"BERTH_DATA_DIR=" + tb.TempDir(t)}}
	tb.Contains(t, "one that is there", term.run("", "install", "codex").want(t, 0).stdout, "Codex", "is installed in "+tb.CacheDir())
	term.run("", "install", "codex", "cobol").want(t, 1, `no CLI "cobol"`, "claude")

	term.env = append(term.env, "BERTH_CACHE_DIR="+tb.TempDir(t)) // Its npm fails.
	term.run("", "install", "claude").want(t, 1, "Installing Claude Code", "npm failed")
	term.run("", "run", "--scripted", "--cli", "codex", "TEXT").want(t, 1, "Installing Codex", `"berth install codex"`)
}
