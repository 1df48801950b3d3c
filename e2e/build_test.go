package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

func sh(script string) berth.Step { return berth.Step{Cmd: "bash", Args: []string{"-ec", script}} }

// build runs a build that must complete, and returns its snapshot and the steps that ran.
func (s *server) build(t *testing.T, b berth.Build) (id string, ran []int) {
	t.Helper()
	var log strings.Builder
	result, err := s.Build(t.Context(), b, func(e berth.BuildEvent) {
		if log.WriteString(e.Text); e.Type == "step.started" && !*e.Cached {
			ran = append(ran, e.Step)
		}
	})
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	tb.Equal(t, "cached", result.Cached, ran == nil)
	return result.SnapshotID, ran
}

// on returns a chat on what a build makes.
func (s *server) on(t *testing.T, b berth.Build) *berth.Chat {
	t.Helper()
	id, _ := s.build(t, b)
	return s.chat(t, berth.ChatOptions{SnapshotID: id})
}

func buildFailed(t *testing.T, err error, code string, parts ...string) {
	t.Helper()
	failure, ok := errors.AsType[*event.Failure](err)
	if !ok || failure.Code != code {
		t.Fatalf("got error %v, want %s", err, code)
	}
	tb.Contains(t, "the message", failure.Message, parts...)
}

func TestAgent(t *testing.T) {
	s := sharedServer(t)
	tb.Equal(t, "a blank id", errors.Is(s.NewAgent(berth.Codex, " ").Prepare(t.Context()), berth.ErrBlankSnapshot), true)
	var builds atomic.Int32
	agent := s.NewAgent(berth.Codex, " default ").AddFiles().RunCommands().SetLog(func(e berth.BuildEvent) {
		if e.Type == "build.started" {
			builds.Add(1)
		}
	})
	tb.Check(t, agent.Prepare(t.Context()))
	tb.Equal(t, "a clean agent", fmt.Sprint(agent.Dirty(), " ", agent.SnapshotID(), " ", builds.Load()), "false default 0")

	instructions := "Sign as " + unique()
	agent.AddFiles(berth.File{Path: "log", Content: []byte("1")}, berth.File{Path: "/usr/local/bin/add", Content: []byte("printf $1 >> log"), Mode: 0o755}).
		RunCommands(berth.Command{Cmd: "sh", Args: []string{"-c", "add 2"}}, berth.Command{Cmd: "sh", Args: []string{"-c", "add 3"}}).
		SetInstructions(instructions)
	tb.Equal(t, "dirty", agent.Dirty(), true)
	var callers sync.WaitGroup
	for range 5 {
		callers.Go(func() { tb.Equal(t, "error", agent.Prepare(t.Context()), nil) })
	}
	callers.Wait()
	tb.Equal(t, "dirty, and builds", fmt.Sprint(agent.Dirty(), builds.Load()), "false 1")

	chat := tb.Must(agent.RunCommands(berth.Command{Cmd: "sh", Args: []string{"-c", "add 4"}}).NewChat(t.Context()))(t)
	tb.Equal(t, "the steps, in order", shell(t, chat, "cat log /.agent-metadata.json"), `1234{"cli":"codex"}`)
	tb.Check(t, chat.Delete(t.Context()))

	cli, r := s.ran(t, object{"snapshot_id": agent.SnapshotID(), "agent_type": "gemini"})
	tb.Equal(t, "the stamp beats the request", cli, berth.Codex)
	tb.Contains(t, "the notice", r.field("notice", "text"), "gemini")
	tb.Equal(t, "calls with the instructions", len(scriptedModel.Requests(instructions)), 1)

	before := agent.SnapshotID()
	err := agent.RunCommands(berth.Command{Cmd: "sh", Args: []string{"-c", "seq 5000; echo the last words >&2; exit 7"}}).Prepare(t.Context())
	buildFailed(t, err, "step_failed", "Step 1 (sh -c seq", "code 7", "5000", "the last words")
	tb.Equal(t, "after a failure", fmt.Sprint(agent.Dirty(), agent.SnapshotID()), fmt.Sprint(true, before))
	tb.Equal(t, "scratch", s.entries(t, "scratch"), 0)
}

func TestAgentOutlivesOneCaller(t *testing.T) {
	t.Parallel()
	ctx, giveUp := context.WithCancel(t.Context())
	agent := sharedServer(t).NewAgent("", "default").RunCommands(berth.Command{Cmd: "sh", Args: []string{"-c", "sleep 0.5 # " + unique()}})
	agent.SetLog(func(berth.BuildEvent) { giveUp() })
	tb.Equal(t, "cancelled", errors.Is(agent.Prepare(ctx), context.Canceled), true)
	tb.Check(t, agent.Prepare(t.Context()))
	tb.Equal(t, "dirty", agent.Dirty(), false)
}

func TestBuildCache(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	secret := unique()
	b := berth.Build{Steps: []berth.Step{
		{Files: []berth.File{{Path: "/app/blob", Content: append(randomBytes(1<<20), unique()...)}}},
		{Cmd: "sh", Args: []string{"-c", `echo ${#SECRET} > /tmp/length; date +%N > when`}, Env: map[string]string{"SECRET": secret}},
		sh("echo one > last"),
	}}
	first, ran := s.build(t, b)
	tb.Equal(t, "the first time", ran, []int{1, 2, 3})
	again, ran := s.build(t, b)
	tb.Equal(t, "again", fmt.Sprint(again, ran), first+"[]")
	b.Steps[2] = sh("echo two > last")
	_, ran = s.build(t, b)
	tb.Equal(t, "a changed last step", ran, []int{3})
	b.Steps[1].Env = map[string]string{"SECRET": secret + "x"}
	_, ran = s.build(t, b)
	tb.Equal(t, "a changed variable", ran, []int{2, 3})
	b.NoCache = true
	_, ran = s.build(t, b)
	tb.Equal(t, "no_cache", ran, []int{1, 2, 3})

	chat := s.chat(t, berth.ChatOptions{SnapshotID: first})
	tb.Equal(t, "the first snapshot", shell(t, chat, `cat last /tmp/length; echo "[$SECRET]"; cp /app/blob .`), fmt.Sprint("one\n", len(secret), "\n[]"))
	tb.Equal(t, "a binary file", string(readFile(t, chat, "blob")) == string(b.Steps[0].Files[0].Content), true)
	out, _ := exec.Command("sh", "-c", `grep -rlsF -D skip "$0" "$1"/berth.db* "$1"/layers/layer_*`, secret, s.dir).Output()
	tb.Equal(t, "files with the step's variable", string(out), "")
}

func TestBuildOverHTTP(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	outside := tb.TempDir(t)
	lines := s.request(t, "POST", "/v1/builds", `{"network": "none", "steps": [
		{"cmd": "ln", "args": ["-s", "`+outside+`", "link"]}, {"cmd": "mkdir", "args": ["-p", "`+outside+`"]},
		{"files": [{"path": "link/a", "content": "echo é", "mode": "0755"}, {"path": "../../..`+outside+`/b", "content_base64": "AA==", "mode": 384}]},
		{"cmd": "sh", "args": ["-c", "link/a; stat -c %a link/b"]}]}`).lines(t)
	tb.Equal(t, "output", run(lines).field("step.output", "text"), "é\n600\n")
	last := lines[len(lines)-1]
	tb.Equal(t, "the last line", last, object{"type": "build.finished", "status": "completed", "cached": false, "snapshot_id": last["snapshot_id"]})
	tb.Equal(t, "files on the host", string(tb.Must(exec.Command("ls", outside).Output())(t)), "")

	for body, want := range map[string]string{
		`{"base": "snap_nope"}`:                                          "404 snap_nope",
		`{"cli": "cursor"}`:                                              "422 cursor",
		`{"network": "http://x"}`:                                        "422 http://x",
		`{"steps": [{}]}`:                                                "422 Step 1",
		`{"steps": [{"cmd": "ls", "files": []}]}`:                        "422 exactly one",
		`{"steps": [{"files": [{"path": ""}]}]}`:                         "422 not the path",
		`{"steps": [{"files": [{"path": "/run/x"}]}]}`:                   "422 never part",
		`{"steps": [{"files": [{"path": "x", "mode": 755}]}]}`:           "422 0755",
		`{"steps": [{"files": [{"path": "x", "contents": "y"}]}]}`:       "422 contents",
		`{"steps": [{"files": [{"path": "x", "content_base64": "!"}]}]}`: "400 base64",
	} {
		r := s.request(t, "POST", "/v1/builds", body)
		tb.Equal(t, body, fmt.Sprint(r.status), want[:3])
		tb.Contains(t, body, r.body, want[4:])
	}
	_, err := s.Build(t.Context(), berth.Build{Steps: []berth.Step{{Cmd: "nope"}}}, nil)
	buildFailed(t, err, "step_failed", "Step 1 (nope)", "no such file")
}

func TestBuildIsCutShort(t *testing.T) {
	t.Parallel()
	s := newBinary(t)
	layers, marker := s.entries(t, "layers"), tb.Marker()
	b := berth.Build{Steps: []berth.Step{sh("echo half > file; echo running; sleep " + marker + "; true")}}
	var id string
	recorded := func(want string) {
		t.Helper()
		_, err := s.FollowBuild(t.Context(), id, nil)
		buildFailed(t, err, want)
	}
	cut := func(ctx context.Context, how func(id string)) error {
		id = ""
		_, err := s.Build(ctx, b, func(e berth.BuildEvent) {
			if id += e.ID; e.Text != "" {
				how(id)
			}
		})
		tb.Eventually(t, "nothing of it is left", func() bool { return tb.Sleepers(marker)+s.entries(t, "scratch") == 0 })
		tb.Equal(t, "layers", s.entries(t, "layers"), layers)
		tb.Equal(t, "snapshots", len(tb.Must(s.Snapshots(t.Context()))(t)), 1)
		return err
	}
	buildFailed(t, cut(t.Context(), func(id string) { tb.Check(t, s.CancelBuild(t.Context(), id)) }), "cancelled")
	ctx, hangUp := context.WithCancel(t.Context())
	tb.Equal(t, "the client leaves", errors.Is(cut(ctx, func(string) { hangUp() }), context.Canceled), true)
	recorded("cancelled")
	tb.Contains(t, "the server is killed", fmt.Sprint(cut(t.Context(), func(string) { s.kill(); s.start(t) })), "was not seen")
	recorded("server_stopped")
	b.TimeoutSeconds = 1
	buildFailed(t, cut(t.Context(), func(string) {}), "build_timeout", "1s")
}

func TestBuildOnAFullDisk(t *testing.T) {
	t.Parallel()
	s := onSmallDisk(t)
	_, err := s.Build(t.Context(), berth.Build{Steps: []berth.Step{sh("cat /dev/zero > big")}}, nil)
	buildFailed(t, err, "step_failed", "disk is full")
	tb.Eventually(t, "its files are gone", func() bool { return s.entries(t, "scratch")+s.entries(t, "trash") == 0 })
	// This one would succeed, and leave no room for anything else.
	if _, err = s.Build(t.Context(), berth.Build{Steps: []berth.Step{sh("cat /dev/zero > big || true")}}, nil); err == nil {
		t.Fatal("no error")
	}
	tb.Contains(t, "the error", strings.ToLower(err.Error()), "disk is full")
	tb.Equal(t, "snapshots", len(tb.Must(s.Snapshots(t.Context()))(t)), 1)
	tb.Eventually(t, "the space is free again", func() bool { return s.entries(t, "trash") == 0 })
	tb.Equal(t, "the next build", shell(t, s.on(t, berth.Build{Steps: []berth.Step{sh("echo fine > file")}}), "cat file"), "fine")
}

func TestSnapshots(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	layers := s.entries(t, "layers")
	parent, _ := s.build(t, berth.Build{Steps: []berth.Step{sh("head -c 3000000 /dev/urandom > big"), sh("echo parent > file")}})
	child, _ := s.build(t, berth.Build{Base: parent, CLI: berth.Claude})
	list := tb.Must(s.Snapshots(t.Context()))(t)
	tb.Equal(t, "the list", fmt.Sprint(len(list), list[0].ID, list[0].CLI, list[1].Size/1e6, list[2].Default), fmt.Sprint(3, child, berth.Claude, 3, true))

	tb.Check(t, s.DeleteSnapshot(t.Context(), parent))
	tb.Equal(t, "steps pruned", tb.Must(s.Prune(t.Context(), berth.PruneOptions{}))(t).Deleted, 1)
	tb.Check(t, s.stop())
	s.env = []string{"SANDBOX_SNAPSHOT_ID=" + child}
	s.start(t)
	refused(t, s.DeleteSnapshot(t.Context(), child), 409, "snapshot_in_use", "SANDBOX_SNAPSHOT_ID")
	tb.Check(t, s.stop())
	s.env = nil
	s.start(t)
	chat := s.chat(t, berth.ChatOptions{SnapshotID: child})
	tb.Equal(t, "what it was built on", shell(t, chat, "cat file; wc -c < big"), "parent\n3000000")
	refused(t, s.DeleteSnapshot(t.Context(), child), 409, "snapshot_in_use")
	refused(t, s.DeleteSnapshot(t.Context(), "default"), 409, "snapshot_in_use")
	refused(t, s.DeleteSnapshot(t.Context(), parent), 404, "snapshot_not_found")
	tb.Equal(t, "pruned while in use", tb.Must(s.Prune(t.Context(), berth.PruneOptions{All: true}))(t).Deleted, 0)
	tb.Check(t, chat.Delete(t.Context()))
	tb.Equal(t, "pruned", tb.Must(s.Prune(t.Context(), berth.PruneOptions{All: true}))(t).Deleted, 1)
	tb.Equal(t, "layers", s.entries(t, "layers"), layers)
}

// randomChanges returns a script of file operations in the current directory. Those that cannot apply are skipped.
func randomChanges(r *rand.Rand, n int) string {
	name := func() string {
		return strings.Join([]string{"abc"[r.IntN(3):][:1], "abc"[r.IntN(3):][:1], "abc"[r.IntN(3):][:1]}[:1+r.IntN(3)], "/")
	}
	var script strings.Builder
	for range n {
		format := []string{
			"mkdir -p %[1]s", "mkdir -p %[1]s", "test -L %[1]s || echo %[3]d >> %[1]s", "test -L %[1]s || echo %[3]d > %[1]s", "rm -rf %[1]s", "rm -rf %[1]s; mkdir %[1]s",
			"mv -T %[1]s %[2]s", "mv -T %[1]s %[2]s", "ln -sT nowhere%[3]d %[1]s", "chmod 7%[4]d0 %[1]s",
		}[r.IntN(10)]
		fmt.Fprintf(&script, "{ "+format+"; } 2>/dev/null || true\n", name(), name(), r.IntN(1000), r.IntN(8))
	}
	return script.String()
}

// listing describes the tree in the current directory. It fails on a name that is listed but cannot be found.
const listing = `find . -mindepth 1 -printf '%p %y %m %l\n' | sort; grep -r . | sort`

// Each build changes what those below it made, and what the base has, so the squashed layers must get every mark right.
func TestBuildsOnBuilds(t *testing.T) {
	t.Parallel()
	tb.NotQuick(t, "it is long")
	s := newServer(t)
	r := rand.New(rand.NewPCG(1, 2))
	const setUp = "mv /home/agent/.codex a; mv /home/agent/.claude b; rm /etc/hostname; echo > /tmp/first\n"
	script := setUp
	id, _ := s.build(t, berth.Build{Steps: []berth.Step{sh(setUp)}})
	for i, last := 1, rounds(51, 200); i <= last; i++ { // Every 16 are squashed.
		changes := randomChanges(r, min(i/8, 4))
		script += changes
		if id, _ = s.build(t, berth.Build{Base: id, Steps: []berth.Step{sh(changes + "true")}}); i%17 == 0 || i == last {
			const check = "set -o pipefail; test ! -e /etc/hostname; ls -A /home/agent; " + listing + " || true"
			tb.Equal(t, fmt.Sprint("after build ", i),
				shell(t, s.chat(t, berth.ChatOptions{SnapshotID: id}), check), shell(t, s.chat(t, berth.ChatOptions{}), script+check))
		}
	}
	if layers := tb.Must(s.Snapshot(t.Context(), id))(t).Layers; layers > 20 {
		t.Errorf("the snapshot has %d layers", layers)
	}
	chat := s.chat(t, berth.ChatOptions{SnapshotID: id})
	tb.Equal(t, "the links of a file that was squashed", shell(t, chat, "stat -c %h /tmp/first"), "1")
	say(t, chat, "TEXT")
}
