package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	tb "github.com/berth/berth/internal/testbed"
)

func TestASandboxsNetworkRules(t *testing.T) {
	t.Parallel()
	g, ctx := newGitServer(t), t.Context()
	s := g.berth(t, "")
	secret := base64.StdEncoding.EncodeToString([]byte("git:" + g.token.Load().(string)))
	rules := []berth.NetworkRule{
		{Host: egress.HostName, Match: berth.RequestMatch{Path: berth.TextMatch{StartsWith: "/token"}}, Headers: map[string]string{"Authorization": "Basic " + secret}},
		{Host: egress.HostName, Response: &berth.RuleResponse{Status: 403, Body: "not there\n"}},
	}
	box := tb.Must(s.NewSandbox(ctx, berth.SandboxOptions{
		Name: "ruled", Network: g.network(), Env: map[string]string{"URL": g.named, "WHOSE": "the sandbox's", "HOME": "/tmp"}, Resources: berth.Resources{MemoryMB: 200},
	}))(t)
	const both, answers = `curl -sS $URL/token; curl -sS --noproxy '*' --path-as-is $URL/token/../files/ca.pem`, "has the token: true\nnot there"
	tb.Equal(t, "with no rule", inBox(t, box, "curl -sS $URL/token"), "has the token: false")

	// A program reads which certificates to trust as it starts.
	inBox(t, box, `mkfifo go out; setsid node -e 'console.log("up"); fs.readFileSync("go"); fetch(process.env.URL + "/token").then(r => r.text()).then(console.log, console.log)' > out 2>&1 &
		setsid sh -c 'exec < out; read up; touch up; cat > said; touch done' > /dev/null 2>&1 & until test -e up; do sleep .05; done`)
	box = tb.Must(box.Update(ctx, berth.SandboxPatch{NetworkRules: rules}))(t)
	tb.Contains(t, "a program from before the rules", inBox(t, box, "echo > go; until test -e done; do sleep .05; done; cat said; rm go out"), "has the token: true")
	tb.Equal(t, "a new one", inBox(t, box, both), answers)

	tb.Check(t, s.stop())
	s.start(t)
	tb.Equal(t, "after a restart", inBox(t, box, both), answers)
	tb.Must(box.Stop(ctx))(t)
	tb.Equal(t, "in a fork", inBox(t, tb.Must(box.Fork(ctx, berth.SandboxForkOptions{}))(t), both), answers)

	// The chat's own policy lists the same hosts, and must not lift the rules.
	chat := s.chat(t, berth.ChatOptions{SandboxID: box.ID, Network: g.network(), Env: map[string]string{"WHOSE": "the chat's"}})
	tb.Contains(t, "in a chat's turn", say(t, chat, "SHELL "+both+"; echo $WHOSE").Text(), answers, "the chat's")
	fork := tb.Must(chat.Fork(ctx, berth.ForkOptions{}))(t)
	tb.Equal(t, "in its fork", shell(t, fork, both), answers)
	forked := tb.Must(s.Sandbox(ctx, fork.SandboxID))(t)
	tb.Equal(t, "the fork's memory", forked.Session.Resources.MemoryMB, 200)
	forked = tb.Must(forked.Fork(ctx, berth.SandboxForkOptions{}))(t)
	tb.Equal(t, "a plain fork of that", []any{forked.Resources, forked.Persistent}, []any{box.Resources, true})
	tb.Equal(t, "in a second chat", shell(t, s.chat(t, berth.ChatOptions{SandboxID: box.ID}), both), answers)
	try(t, chat, "SHELL "+hold(400)).failed(t, "memory_limit", "200 MB")

	shown := inBox(t, box, "env")
	for _, path := range []string{"/v1/sandboxes", "/v1/sandboxes/ruled/sessions", "/v1/chats/" + chat.ID, "/vercel/v1/sandboxes/" + box.ID} {
		r := s.request(t, "GET", path, "")
		r.is(t, 200)
		shown += r.body
	}
	tb.Equal(t, "the secret is shown or stored", strings.Contains(shown, secret) || s.holds(t, secret), false)
}

// hold returns a command that takes so many MiB for a moment.
func hold(size int) string {
	return fmt.Sprintf("dd if=/dev/zero count=1 iflag=fullblock bs=%dM status=none | sleep 1", size)
}

// endOf returns how a script ends, with its output.
func endOf(t *testing.T, box *berth.Sandbox, script string) string {
	var out strings.Builder
	code, err := box.Exec(t.Context(), berth.Command{Cmd: "bash", Args: []string{"-c", script}}, berth.Stdio{Stdout: &out, Stderr: &out})
	return fmt.Sprint(code, err, &out)
}

// checkSlowed checks that a sandbox has about 0.3 cores at most.
func checkSlowed(t *testing.T, box *berth.Sandbox) {
	var wall, user, system float64
	times := inBox(t, box, `bash -c 'TIMEFORMAT="%R %U %S"; time timeout 1.5 sh -c "while :; do :; done"' || true`)
	tb.Must(fmt.Sscan(times, &wall, &user, &system))(t)
	if cores := (user + system) / wall; cores > 0.6 {
		t.Errorf("the sandbox had %.2f cores, want at most 0.3", cores)
	}
}

// Every load here is bounded, so a limit that fails does the host no harm.
func TestASandboxsOwnLimits(t *testing.T) {
	t.Parallel()
	// Where the operator has no limit, as these servers have none on CPUs, there is no cgroup, and a sandbox's own is held by watching.
	for _, flag := range []string{"--sandbox-memory=600", "--sandbox-memory=0"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			s, ctx := newServer(t, flag, "--pool-memory=500"), t.Context()
			tb.Must(s.NewSandbox(ctx, berth.SandboxOptions{}))(t)
			tb.Must(s.NewSandbox(ctx, berth.SandboxOptions{}))(t)
			tb.Eventually(t, "a spare is ready", func() bool { return s.gauge(t, "berth_pool_ready") == 1 })
			small := berth.Resources{CPUs: 0.3, MemoryMB: 100}
			box := tb.Must(s.NewSandbox(ctx, berth.SandboxOptions{Resources: small}))(t)
			tb.Equal(t, "the session's limits", box.Session.Resources, small)
			greedy := hold(200) + "0"
			tb.Contains(t, "in what was a spare", endOf(t, box, greedy), "100 MB (its own resources)")
			checkSlowed(t, box)

			large := berth.Resources{CPUs: 1, MemoryMB: 500}
			tb.Equal(t, "the limits after a change", tb.Must(box.Update(ctx, berth.SandboxPatch{Resources: &large}))(t).Session.Resources, small)
			tb.Check(t, s.stop())
			s.start(t)
			tb.Contains(t, "after a restart", endOf(t, box, greedy), "100 MB")
			tb.Equal(t, "the usage of a session that was restarted", tb.Must(box.Stop(ctx))(t).Session.Usage, nil)
			tb.Equal(t, "the next session's limits", tb.Must(box.Resume(ctx))(t).Session.Resources, large)
			inBox(t, box, hold(200))

			inBox(t, box, `perl -e '1 until (times)[0] >= 0.2'; curl -s -o /dev/null http://example.invalid/$(printf %05000d 0)`)
			if used := tb.Must(box.Stop(ctx))(t).Session.Usage; used == nil || used.CPUMillis < 200 || used.SentBytes < 5000 || used.ReceivedBytes == 0 || used.ReceivedBytes > 1000 {
				t.Errorf("the session's usage is %+v", used)
			}
		})
	}
}

func TestASandboxStaysWithinTheOperatorsLimits(t *testing.T) {
	t.Parallel()
	s, ctx := newServer(t, "--sandbox-cpus=4"), t.Context()
	box := tb.Must(s.NewSandbox(ctx, berth.SandboxOptions{Resources: berth.Resources{CPUs: 0.3}}))(t)
	tb.Equal(t, "the limits in force", box.Session.Resources, berth.Resources{CPUs: 0.3, MemoryMB: 4096})
	checkSlowed(t, box)
	for asked, cause := range map[berth.Resources]string{
		{CPUs: 4.5}: "limit of 4 (--sandbox-cpus)", {MemoryMB: 4097}: "limit of 4096 (--sandbox-memory)", {MemoryMB: 1}: "least, which is 64", {CPUs: 0.001}: "least, which is 0.1",
	} {
		_, err := s.NewSandbox(ctx, berth.SandboxOptions{Resources: asked})
		refused(t, err, 422, "invalid_request", "resources", cause)
		_, err = box.Update(ctx, berth.SandboxPatch{Resources: &asked})
		refused(t, err, 422, "invalid_request", "resources", cause)
	}
}

func TestRuntimesOnACluster(t *testing.T) {
	t.Parallel()
	path := strings.TrimPrefix(withConfig(t, fmt.Sprintf(`
		agents.coder.setup = ['echo agent > made']
		runtimes.node8.setup = ['echo one > made']
		runtimes."team/tools:v1".agent = 'coder'
		runtimes.broken.setup = ['echo private words; false']
		runtimes.small.base = %q`, archive(t, newImage(t, runtime.GOARCH, tarLayer(t, "workspace/", "workspace/made=image"))))), "--config=")
	c, ctx := newCluster(t, "--config="+path), t.Context()
	a, b := c.a.as(t, "acme"), c.b.as(t, "other")
	create := func(s *server, name string) (*berth.Sandbox, error) {
		return s.NewSandbox(ctx, berth.SandboxOptions{Runtime: name})
	}
	made := func(box *berth.Sandbox) string {
		file := tb.Must(box.OpenFile(ctx, "made"))(t)
		defer file.Close()
		return strings.TrimSpace(string(tb.Must(io.ReadAll(file))(t)))
	}

	first, second := tb.Must(create(a, "node8"))(t), tb.Must(create(b, "node8:latest"))(t)
	tb.Equal(t, "two tenants' files", made(first)+made(second), "oneone")
	tb.Equal(t, "their snapshot", second.SnapshotID, first.SnapshotID)
	tb.Equal(t, "a fork's", made(tb.Must(first.Fork(ctx, berth.SandboxForkOptions{}))(t)), "one")
	tb.Equal(t, "an image's", made(tb.Must(create(b, "small"))(t)), "image")
	tb.Equal(t, "an agent's build", tb.Must(create(b, "team/tools:v1"))(t).SnapshotID, a.chat(t, berth.ChatOptions{Agent: "coder"}).SnapshotID)
	tb.Equal(t, "the agents that are listed", len(tb.Must(a.Agents(ctx))(t)), 1)
	tb.Equal(t, "Vercel's default image", tb.Must(create(a, "vercel/sandbox/universal:latest"))(t).SnapshotID, tb.Must(create(a, ""))(t).SnapshotID)
	tb.Must(create(a, "vercel/sandbox/node:"+inBox(t, first, "node -p 'parseInt(process.versions.node)'")))(t)
	_, err := create(a, "node9")
	refused(t, err, 422, "unsupported_option", `[runtimes."node9"]`, "broken, node8, small, team/tools:v1")
	_, err = create(a, "broken")
	tb.Contains(t, "one that cannot be built", fmt.Sprint(err), "runtime:broken", "cannot be built")
	tb.Equal(t, "its output is shown", strings.Contains(fmt.Sprint(err), "private words"), false)

	tb.Check(t, os.WriteFile(path, fmt.Appendf(nil, "runtimes.node8.setup = ['echo two > made']\nruntimes.'vercel/sandbox/universal'.base = %q", first.SnapshotID), 0o644))
	tb.Equal(t, "a reload's warnings", len(tb.Must(c.a.Reload(ctx))(t).Warnings), 0)
	tb.Equal(t, "on the other node", made(tb.Must(create(b, "node8"))(t)), "two")
	tb.Equal(t, "a snapshot, for those that name none", made(tb.Must(create(b, ""))(t)), "one")
	_, err = create(b, "small")
	refused(t, err, 422, "unsupported_option", "node8, vercel/sandbox/universal.")

	t.Run("a sandbox's limits go with it to another node", func(t *testing.T) {
		box := tb.Must(a.NewSandbox(ctx, berth.SandboxOptions{Resources: berth.Resources{MemoryMB: 100}}))(t)
		for _, node := range []*server{c.a, c.b} {
			tb.Check(t, node.stop())
			other := map[*server]*server{c.a: c.b, c.b: c.a}[node]
			tb.Contains(t, "its breach", endOf(t, tb.Must(other.as(t, "acme").Sandbox(ctx, box.ID))(t), hold(200)+"0"), "100 MB")
			node.start(t)
		}
	})
}
