package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

func TestNamedAgent(t *testing.T) {
	t.Parallel()
	instructions := "Sign as " + unique()
	s := configured(t, fmt.Sprintf(`
		network.ceiling = ["packages", "*.example.com"]
		[agents.helper]
		cli = "claude"
		model = "claude-sonnet-4-6"
		instructions = %q
		files = [{ path = "/app/echo.js", content = '''%s''' }]
		setup = ["echo $COLOUR > built"]
		env = { COLOUR = "green", SIZE = "big" }
		tools.mcp.echo = { command = "node", args = ["/app/echo.js"] }
		limits.turn_timeout = "1h"
		[agents.hasty]
		limits.turn_timeout = "1ms"
		[agents.broken]
		setup = ["echo oh no; false"]`, instructions, tb.EchoServer))

	chat := s.chat(t, berth.ChatOptions{Agent: "helper", Env: map[string]string{"SIZE": "small"}})
	tb.Equal(t, "files and variables", shell(t, chat, "cat built; echo $COLOUR $SIZE"), "green\ngreen small")
	tb.Contains(t, "its MCP server", say(t, chat, `MCP env {"name":"COLOUR"}`).Text(), "green")
	tb.Equal(t, "its model", scriptedModel.Last(instructions).Has("claude-sonnet-4-6"), true)

	for slug, want := range map[string]string{"helper": "green", "-": "No such file"} {
		r := reply.lines(s.request(t, "POST", "/agents/"+slug+"/snapshots/default/chat/api", `{"message": "SHELL cat built", "agent_type": "codex"}`), t)
		tb.Contains(t, slug, run(r).text(), want)
	}
	try(t, s.chat(t, berth.ChatOptions{Agent: "hasty"}), "TEXT").failed(t, "turn_timeout", "1ms")

	_, err := s.NewChat(t.Context(), berth.ChatOptions{Agent: "nope"})
	refused(t, err, 404, "agent_not_found", "broken, hasty, helper")
	_, err = s.NewChat(t.Context(), berth.ChatOptions{Agent: "broken"})
	refused(t, err, 422, "step_failed", "oh no")
	_, err = s.NewChat(t.Context(), berth.ChatOptions{Network: berth.Network{berth.NetworkPublic}})
	refused(t, err, 403, "network_not_allowed", "*.example.com")
}

func TestInitAndBuild(t *testing.T) {
	t.Parallel()
	needBinary(t)
	dir := tb.TempDir(t)
	config := filepath.Join(dir, "berth.toml")
	term := terminal{t, []string{"BERTH_CONFIG=" + config, "BERTH_DATA_DIR=" + dir + "/data"}}
	term.run("", "init", "--config", config).want(t, 0)
	term.run("", "init", "--config", config).want(t, 1, "exists already")
	id := strings.TrimSpace(term.run("", "build").want(t, 0, "Building assistant", "[1] set the instructions").stdout)
	tb.Equal(t, "again", term.run("", "build", "assistant").want(t, 0, "(cached)").stdout, id+"\n")
	term.run("", "build", "nope").want(t, 1, "assistant")

	chat := term.run("", "run", "--agent", "assistant", "TEXT").want(t, 0, "codex").chat()
	tb.Contains(t, "snapshots", term.run("", "snapshots").want(t, 0).stdout, id+"  build  codex", "in use", "default", " kB")
	tb.Contains(t, "inspect", term.run("", "snapshots", "inspect", id).want(t, 0).stdout, `"in_use": true`)
	term.run("", "snapshots", "rm", id).want(t, 1, "in use")
	term.run("", "chats", "rm", chat).want(t, 0)
	term.run("", "snapshots", "rm", id).want(t, 0)
	tb.Equal(t, "prune", term.run("", "snapshots", "prune").want(t, 0).stdout, "Deleted: 1\n")

	for text, cause := range map[string]string{
		"[agents.a]\nclii = 1": `berth.toml:2: there is no key agents.a.clii; the nearest is "cli"`, "agents.a.cli = 'cursor'": "agents.a: There is no CLI",
		"network.ceiling = 'none'\nagents.a.network = 'public'": "agents.a: network", "agents.a.files = [{ source = 'gone' }]": "gone",
		"network.credentials = [{ url = 'https://x.invalid', token_env = 'UNSET' }]": "UNSET",
	} {
		tb.Check(t, os.WriteFile(config, []byte(text), 0o644))
		term.run("", "serve", "--listen", "127.0.0.1:0").want(t, 1, cause)
	}
}

func TestPrecedence(t *testing.T) {
	t.Parallel()
	needBinary(t)
	dir := t.TempDir()
	dataDir := func(env []string, flags ...string) string {
		return terminal{t, env}.run("", append([]string{"doctor", "--config", dir + "/berth.toml"}, flags...)...).stdout
	}
	tb.Check(t, os.WriteFile(dir+"/berth.toml", []byte("server.data_dir = 'from-file'"), 0o644))
	tb.Contains(t, "doctor", dataDir(nil), dir+"/from-file")
	tb.Check(t, os.WriteFile(dir+"/.env", []byte("\ufeffexport BERTH_DATA_DIR='"+dir+"/from-dotenv'\r\nNODE_OPTIONS=--require=/missing\r\n"), 0o644))
	tb.Contains(t, "doctor", dataDir(nil), "from-dotenv", "ok    Node.js")
	env := []string{"BERTH_DATA_DIR=" + dir + "/from-env"}
	tb.Contains(t, "doctor", dataDir(env), "from-env")
	tb.Contains(t, "doctor", dataDir(env, "--data-dir", dir+"/from-flag"), "from-flag")
}

func TestExampleAgents(t *testing.T) {
	t.Parallel()
	tb.NotQuick(t, "it uses the machine's registries")
	for name, c := range map[string][2]string{
		"code": {"tsc --version; prettier --version", "Version "},
		"data": {`printf 'ann\351e\n1\n' > a; d="python3 /app/describe.py"; $d a 2>&1 | grep -q cp1252 && $d a cp1252 | grep -q '^année: 1 n' && $d /app/sample.csv`, "revenue: 12 numbers"},
	} {
		s := newServer(t, "--config="+tb.Must(filepath.Abs("../examples/agents/"+name+"/berth.toml"))(t))
		tb.Contains(t, name, say(t, s.chat(t, berth.ChatOptions{Agent: name}), "SHELL "+c[0]).Text(), c[1])
	}
}

// node runs a module beside the published clients of clients/package.json.
func node(t *testing.T, script string, env ...string) string {
	dir := t.TempDir()
	tb.Check(t, os.CopyFS(dir, os.DirFS("clients")))
	install := exec.Command("npm", "install", "--ignore-scripts", "--legacy-peer-deps", "--no-audit", "--no-fund", "--prefer-offline")
	run := exec.Command("node", "--input-type=module", "-e", script)
	var out []byte
	for _, cmd := range []*exec.Cmd{install, run} {
		var err error
		cmd.Dir, cmd.Env = dir, tb.Environ(env...)
		if out, err = cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd.Args[0], err, out)
		}
	}
	return string(out)
}

func TestGiselleBuild(t *testing.T) {
	t.Parallel()
	tb.NotQuick(t, "it uses the machine's registries")
	s := sharedServer(t)
	instructions := "Sign as " + unique()
	out := node(t, `
		import { defineAgent } from "@giselles-ai/agent";
		import { withGiselleAgent } from "@giselles-ai/agent/next";
		const agent = defineAgent({ agentType: "codex", agentMd: process.env.MD, files: [{ path: "data/note.txt", content: "from Giselle" }] });
		const config = await withGiselleAgent({}, agent, { baseUrl: process.env.URL, token: process.env.KEY })();
		console.log("id:" + Object.values(config.env).find((value) => value.startsWith("snap_")));`,
		"URL="+s.url+"/agent-api", "KEY="+adminKey, "MD="+instructions)
	id := strings.TrimSpace(out[strings.LastIndex(out, "id:")+3:])
	for _, cli := range allCLIs { // Each has its own file of instructions.
		mark := unique()
		r := s.run(t, chatAPI, object{"message": "SHELL cat data/note.txt # " + mark, "snapshot_id": id, "agent_type": cli})
		tb.Contains(t, "its files", r.text(), "from Giselle")
		tb.Equal(t, string(cli)+" has its instructions", scriptedModel.Last(mark).Has(instructions), true)
		s.request(t, "DELETE", "/v1/chats/"+r.session(), "")
	}

	tb.Equal(t, "auth", s.request(t, "POST", "/agent-api/auth", "").body, `{"ok":true}`+"\n")
	build := func(hash, script string) reply {
		return s.request(t, "POST", "/agent-api/build", marshal(object{"config_hash": hash, "agent_type": "codex", "files": []any{}, "setup_script": script, "env": nil}))
	}
	script := "echo " + unique()
	first := build("same", script).lines(t)[0]
	tb.Equal(t, "the same content", build("other", script).lines(t)[0], object{"snapshot_id": first["snapshot_id"], "cached": true})
	tb.Equal[any](t, "the same hash", build("same", script+" more").lines(t)[0]["cached"], false)
	tb.Contains(t, "a failure", fmt.Sprint(build("x", "echo broken >&2; false")), "500", "INTERNAL_ERROR", "broken")
	tb.Equal(t, "a bad request", build(" ", "").body, `{"message":"config_hash must not be blank.","ok":false}`+"\n")
}
