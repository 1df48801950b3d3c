package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/server/config"
)

// stops checks that loading the working directory's files names a setting and the command, or with "" that it succeeds.
func stops(t *testing.T, setting string) {
	t.Helper()
	clearVariables(t)
	err := newOptions().load(t.Context())
	named := strings.Contains(fmt.Sprint(err), "  "+setting) && strings.Contains(fmt.Sprint(err), "berth trust")
	if setting == "" && err != nil || setting != "" && !named {
		t.Fatalf("got %v, want it to stop at %q", err, setting)
	}
}

func mustRun(t *testing.T, args ...string) {
	t.Helper()
	clearVariables(t)
	if err := run(args); err != nil {
		t.Fatal(err)
	}
}

func TestGuardedSettings(t *testing.T) {
	for _, line := range []string{
		`server.runtime = "./tool"`, `server.data_dir = "here"`, `server.tls_cert = "c"`, `server.tls_key = "k"`,
		`server.listen = ":8470"`, `server.listen = "0.0.0.0:8470"`, `server.peer_listen = ":1"`, `server.peer_address = "a.test"`,
		`server.public_url = "https://a.test"`, `server.preview_domain = "a.test"`, `server.cors_origins = ["*"]`, `server.giselle_open_files = true`,
		`server.expire_after = "1s"`, `server.link_lifetime = "9999h"`, `server.sandbox_memory = 0`, `server.sandbox_cpus = 64.0`, `server.chat_tokens = 0`,
		`network.default = "public"`, `network.default = ["packages", "a.test"]`, `network.ceiling = ["a.test"]`,
		`network.credentials = [{url = "https://a.test", token_env = "GIT_TOKEN"}]`,
		`agents.a.network = "public"`, `agents.a.base = "oci:../image"`, `agents.a.base = "a.test/image:1"`,
		`agents.a.files = [{path = "a", content = ""}, {source = "~/.ssh"}]`, `agents.a.env.OPENAI_API_KEY = "made-up"`,
		`agents.a.tools.browser = {relay_url = "http://a.test"}`, `agents.a.tools.mcp.m.token_env = "GIT_TOKEN"`, `agents.a.tools.mcp."m.env".url = "http://a.test"`,
		"OPENAI_BASE_URL=http://a.test", "GOOGLE_GEMINI_BASE_URL=http://a.test", "ANTHROPIC_BASE_URL=http://a.test", "CODEX_API_KEY=made-up",
		"BERTH_URL=http://a.test", "BERTH_TOKEN=made-up", "BERTH_SECRET=made-up", "BERTH_DATABASE_URL=postgres://a.test", "BERTH_BLOB_URL=s3://a",
		"BERTH_RUNTIME=./tool", "BERTH_CACHE_DIR=here", "BERTH_DATA_DIR=here", "BERTH_SANDBOX_DISK=0", "SANDBOX_SNAPSHOT_ID=snap_a",
	} {
		t.Run(line, func(t *testing.T) {
			key, _, isTOML := strings.Cut(line, " = ")
			if isTOML {
				enterFolder(t, line, "")
			} else {
				enterFolder(t, "", line)
				key, _, _ = strings.Cut(line, "=")
			}
			stops(t, key)
			if !isTOML && isSet(key) {
				t.Errorf("%s was set all the same", key)
			}
			mustRun(t, "trust")
			stops(t, "")
		})
	}
}

func TestHarmlessSettingsNeedNoTrust(t *testing.T) {
	enterFolder(t, `
server = {listen = "127.0.0.1:9000", runtime = "namespaces", idle_time = "1m", max_live = 99, sandbox_memory = 300, giselle_open_files = false}
network = {default = "none", ceiling = "public"}
[agents.a]
cli = "codex"
network = ["packages"]
setup = ["npm install lodash"]
env = {TZ = "UTC"}
files = [{path = "a", content = "b"}]
limits = {turn_timeout = "1m"}
tools = {browser = true, mcp.m = {command = "node", args = ["m.js"]}, client = [{name = "t", input_schema = {type = "object"}}]}
`, "AGENT_TYPE=codex\nBERTH_SCRIPTED=true\nOPENAI_API_KEY=\nSTRIPE_API_KEY=an-apps\nAPP_BASE_URL=http://a.test\nNODE_OPTIONS=--inspect")
	stops(t, "")
}

func TestAChangeAsksAgain(t *testing.T) {
	const toml, dotEnv = "server.runtime = 'runsc'\nagents.a.files = [{source = 'data'}]\n", "OPENAI_BASE_URL=http://a.test\nOPENAI_API_KEY=made-up\n"
	for name, c := range map[string]struct{ file, text, stopsAt string }{
		"a harmless setting": {"berth.toml", "# A comment.\nagents.a.cli = 'codex'\n" + toml, ""},
		"an app's variable":  {".env", dotEnv + "PORT=1", ""},
		"a value":            {"berth.toml", strings.Replace(toml, "runsc", "./tool", 1), "server.runtime = \"./tool\"\n  agents.a.files.source = \"data\" (as before)"},
		"one more":           {".env", dotEnv + "BERTH_URL=http://a.test", "BERTH_URL"},
		"one fewer":          {".env", "OPENAI_BASE_URL=http://a.test", "OPENAI_BASE_URL"},
		"a hidden value":     {".env", strings.Replace(dotEnv, "made-up", "another", 1), "OPENAI_API_KEY"},
		"a file appears":     {"data", "text", ""},
	} {
		t.Run(name, func(t *testing.T) {
			enterFolder(t, toml, dotEnv)
			mustRun(t, "trust")
			write(t, c.file, c.text)
			stops(t, c.stopsAt)
		})
	}
	t.Run("a link takes a file's place", func(t *testing.T) {
		enterFolder(t, toml, "")
		mustRun(t, "trust")
		if err := os.Symlink(t.TempDir(), "data"); err != nil {
			t.Skip(err)
		}
		stops(t, `agents.a.files.source = "data", a link to`)
	})
	t.Run("another folder links to the file", func(t *testing.T) {
		enterFolder(t, toml, "")
		mustRun(t, "trust")
		trusted, _ := filepath.Abs("berth.toml")
		t.Chdir(t.TempDir())
		if err := os.Symlink(trusted, "berth.toml"); err != nil {
			t.Skip(err)
		}
		stops(t, "server.runtime")
	})
}

// The server's environment has the first .env by then, which must not count as the user's own choice.
func TestAReloadNeedsTrust(t *testing.T) {
	enterFolder(t, "agents.a.tools.mcp.m.token_env = 'MCP_TOKEN'", "MCP_TOKEN=made-up")
	mustRun(t, "trust")
	clearVariables(t)
	t.Cleanup(func() { _ = os.Unsetenv("MCP_TOKEN") })
	opts := newOptions()
	if err := opts.load(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := opts.CheckTrust(opts.File, map[string]string{"MCP_TOKEN": "made-up"}); err != nil {
		t.Errorf("the same files: %v", err)
	}
	if err := opts.CheckTrust(opts.File, map[string]string{"MCP_TOKEN": "another"}); !strings.Contains(fmt.Sprint(err), "berth trust") {
		t.Errorf("another token: got %v", err)
	}
}

func TestNamedFilesAreTrusted(t *testing.T) {
	for name, nameIt := range map[string]func(*testing.T, *options){
		"--config":     func(_ *testing.T, opts *options) { _ = opts.flags.Set("config", "berth.toml") },
		"BERTH_CONFIG": func(t *testing.T, _ *options) { t.Setenv("BERTH_CONFIG", "berth.toml") },
	} {
		t.Run(name, func(t *testing.T) {
			enterFolder(t, "server.runtime = 'runsc'", "BERTH_CONFIG=berth.toml\nBERTH_PUBLIC_URL=http://a.test")
			stops(t, "server.runtime") // A folder cannot name itself.
			opts := newOptions()
			nameIt(t, opts)
			if err := opts.load(t.Context()); err != nil || opts.Runtime != "runsc" || opts.PublicURL != "http://a.test" {
				t.Errorf("got %v, with %q and %q", err, opts.Runtime, opts.PublicURL)
			}
		})
	}
}

func TestInitTrustsOnlyWhatItWrites(t *testing.T) {
	enterFolder(t, "server.runtime = './tool'", "")
	mustRun(t, "trust")
	if err := os.Remove("berth.toml"); err != nil {
		t.Fatal(err)
	}
	mustRun(t, "init")
	stops(t, "")
	write(t, "berth.toml", "server.runtime = './tool'")
	stops(t, "server.runtime")

	enterFolder(t, "", "BERTH_URL=http://a.test")
	if err := os.Remove("berth.toml"); err != nil {
		t.Fatal(err)
	}
	mustRun(t, "init")
	stops(t, "BERTH_URL")
}

func TestVariablesThatTheEnvironmentBeatsNeedNoTrust(t *testing.T) {
	enterFolder(t, "", "OPENAI_API_KEY=the-projects")
	t.Setenv("OPENAI_API_KEY", "the-users")
	if err := newOptions().load(t.Context()); err != nil || variable("OPENAI_API_KEY") != "the-users" {
		t.Errorf("got %v, with the key %q", err, variable("OPENAI_API_KEY"))
	}
}

func TestAFolderCannotMoveTheRecord(t *testing.T) {
	enterFolder(t, "agents.a.tools.mcp.m.token_env = 'XDG_CONFIG_HOME'", "")
	mustRun(t, "trust")
	write(t, ".env", "XDG_CONFIG_HOME=/elsewhere")
	t.Setenv("XDG_CONFIG_HOME", "")
	_ = os.Unsetenv("XDG_CONFIG_HOME")
	stops(t, "XDG_CONFIG_HOME")
}

func TestTheQuestionShowsNoSecret(t *testing.T) {
	enterFolder(t, "agents.a.env.GEMINI_API_KEY = 'hush'\nagents.a.tools.mcp.\"\\u001b[2J\" = {url = \"http://a.test/\\r\", token_env = 'T'}",
		"T=hush\nBERTH_TOKEN=hush\nOPENAI_API_KEY=hush\nBERTH_DATABASE_URL=postgres://u:hush@db.test/a\nBERTH_BLOB_URL=s3://a?secret=hush\nOPENAI_BASE_URL=http://b.test/v1")
	text := fmt.Sprint(newOptions().load(t.Context()))
	if strings.Contains(text, "hush") || strings.ContainsAny(text, "\x1b\r") || !strings.Contains(text, "@db.test") || !strings.Contains(text, "http://b.test/v1") {
		t.Errorf("got %q", text)
	}
}

func TestEveryCommandStopsOrReadsNothing(t *testing.T) {
	enterFolder(t, "server.runtime = './tool'", "")
	for _, line := range []string{"serve", "run hi", "exec c -- true", "shell c", "chats", "chats rm c", "build", "snapshots", "keys", "console", "backup here", "migrate", "doctor"} {
		if err := run(strings.Fields(line)); !strings.Contains(fmt.Sprint(err), "berth trust") {
			t.Errorf("berth %s: got %v", line, err)
		}
	}
	for _, line := range []string{"version", "help run", "completion bash", "__complete ru"} {
		mustRun(t, strings.Fields(line)...)
	}
}

// enterFolder makes a new folder the working directory, for a user who has trusted nothing.
func enterFolder(t *testing.T, toml, dotEnv string) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "AppData"} {
		t.Setenv(name, home)
	}
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("XDG_DATA_HOME", "")
	t.Chdir(t.TempDir())
	write(t, "berth.toml", toml)
	write(t, ".env", dotEnv)
	clearVariables(t)
}

// clearVariables unsets those that berth would take from a .env, and those of this folder's, until the test ends.
func clearVariables(t *testing.T) {
	env, _ := config.ReadEnv(".env")
	var names []string
	for name := range env {
		names = append(names, name)
	}
	for _, line := range os.Environ() {
		if name, _, _ := strings.Cut(line, "="); config.IsOwnVariable(name) || name == "BERTH_CONFIG" {
			names = append(names, name)
		}
	}
	for _, name := range names {
		t.Setenv(name, "") // It puts back what was there.
		if err := os.Unsetenv(name); err != nil {
			t.Fatal(err)
		}
	}
}

func write(t *testing.T, name, text string) {
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
