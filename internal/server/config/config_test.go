package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/server/config"
	tb "github.com/berth/berth/internal/testbed"
)

func write(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	tb.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	tb.Check(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// savings returns a text as different editors save it.
func savings(text string) []string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + crlf)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	return []string{text, "\ufeff" + text, crlf, string(wide), strings.TrimSuffix(text, "\n")}
}

func TestTemplate(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"data/a/b.csv", "data/.env", "data/.env.local", "data/a/.npmrc", "data/.git/config"} {
		write(t, dir, name, "é")
	}
	everything := regexp.MustCompile(`(?m)^# ([\w.]+ = |\[|\]|  \{)`).ReplaceAllString(config.Template, "$1")
	for _, text := range savings(everything) {
		f := tb.Must(config.Load(write(t, dir, "berth.toml", text)))(t)
		tb.Equal(t, "flags", f.Server.Flags(), map[string]string{"listen": "127.0.0.1:8470", "data-dir": dir + "/.berth", "idle-time": "10m0s", "cors-origins": "http://localhost:3000"})
		tb.Equal(t, "the default network", f.Network.Default, berth.Network{"packages"})
		tb.Equal(t, "the build", tb.Must(f.Build("assistant"))(t), berth.Build{
			Base: "debian:12", CLI: berth.Codex, Network: berth.Network{"packages", "git.example.com"}, TimeoutSeconds: 600,
			Source: &berth.Source{Git: &berth.GitSource{URL: "https://git.example.com/team/repo.git", Ref: "main"}}, Dir: "apps/web",
			Steps: []berth.Step{
				{Files: []berth.File{
					{Path: "/app/data/a/b.csv", Content: []byte("é"), Mode: 0o644},
					{Path: "notes.txt", Content: []byte("Kept in /workspace."), Mode: 0o644},
				}},
				{Cmd: "bash", Args: []string{"-ec", "npm install lodash"}, Env: map[string]string{"TZ": "Europe/Paris"}},
				{Instructions: new("You are a careful assistant. Check your work by running it.\n")},
			},
		})
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"[server]\nlisen = 'x'":                     `:2: there is no key server.lisen; the nearest is "listen"`,
		"[agent.a]\ncli = 'codex'":                  `:1: there is no key agent; the nearest is "agents"`,
		"[agents.a]\n\ninstruction = 'x'":           `:3: there is no key agents.a.instruction; the nearest is "instructions"`,
		"[agents.a]\nfiles = [{ sorce = 'x' }]":     `sorce; the nearest is "source"`,
		"[agents.a]\nlimits = { turn_timout = '' }": `turn_timout; the nearest is "turn_timeout"`,
		"[[network.credentials]]\ntoken = 'x'":      `:2: there is no key network.credentials.token; the nearest is "token_env"`,
		"[agents.a]\nsetup = 'npm i'":               `:2: agents.a.setup: must be a list, of which each is a string`,
		"[prices.gpt-5.5]\ninput = 1":               `:1: a model's name with a dot needs quotes, as in [prices."gpt-5.5"]`,
		"[runtimes.python3.13]\nbase = 'x'":         `:1: a runtime's name with a dot needs quotes, as in [runtimes."python3.13"]`,
		"[runtimes.'node 22']":                      `runtimes."node 22": its name must`,
		"runtimes.a.agent = 'b'":                    `runtimes.a: the file has no agent "b"`,
		"runtimes.a = { agent = 'b', base = 'c' }":  `runtimes.a: agent cannot go with base`,
		"[runtimes.a]\n[runtimes.'a:latest']":       `runtimes.a: the file also has it`,
		"[agents.a]\nmodel = 5":                     `:2: agents.a.model: must be a string`,
		"[agents.a]\nnetwork = true":                `:2: agents.a.network: must be a string or a list`,
		"[agents.a]\ntools.browser = 'yes'":         `:2: agents.a.tools.browser: must be true, false, or a table`,
		"[agents.a.tools.browser]\nrelayUrl = 'x'":  `:2: there is no key agents.a.tools.browser.relayUrl; the nearest is "relay_url"`,
		"[server]\nidle_time = 600":                 `:2: server.idle_time: `,
		"[server]\nidle_time = 'soon'":              `:2: server.idle_time: "soon" is not a duration`,
		"[server]\nlisten = 'x":                     `:2: `,
		"[server]\n# caf\xe9":                       `:2: this line is not UTF-8`,
		"[server]\nport = 80":                       `:2: there is no key server.port; the keys here are `,
		"cors_origins = []":                         `:1: there is no key cors_origins; it belongs under [server]`,
		"[network.credentials]\nurl = 'x'":          `:1: network.credentials is a list, so each entry begins with [[network.credentials]]`,
		"[agents.a]\ncli = codex":                   `; a string needs quotes`,
		"[agents.a]\nnetwork = none":                `; a string needs quotes`,
		"[server]\nidle_time = 5m":                  `; a string needs quotes`,
		"[agents.a]\ncli = “codex”":                 `:2: U+201C '“' cannot stand outside a string`,
		"[agents.a]\ncli =\u00a0'codex'":            `:2: U+00A0 cannot stand outside a string`,
		"[agents.'My Agent']":                       `"My Agent"`,
	} {
		_, err := config.Load(write(t, t.TempDir(), "berth.toml", text))
		tb.Contains(t, text, fmt.Sprint(err), "berth.toml:", want)
	}
}

func TestEnv(t *testing.T) {
	for _, text := range savings("A=pl$AIN\n# a comment\n\nexport B = \"two words\" # and another\nC='$kept #'\nD=\n") {
		tb.Equal(t, "variables", tb.Must(config.ReadEnv(write(t, t.TempDir(), ".env", text)))(t),
			map[string]string{"A": "pl$AIN", "B": "two words", "C": "$kept #", "D": ""})
	}
	for _, text := range []string{"A=1\nsk-secret\nB=2\n", "A=1\nB=\"sk-secret\n", "A=1\nsecret\n"} {
		_, err := config.ReadEnv(write(t, t.TempDir(), ".env", text))
		if got := fmt.Sprint(err); !strings.Contains(got, ".env:2: ") || strings.Contains(got, "secret") {
			t.Errorf("%q: got error %v", text, err)
		}
	}
}

func TestEveryServerKey(t *testing.T) {
	values := map[reflect.Kind][]string{
		reflect.String: {`"/a"`}, reflect.Bool: {"true"}, reflect.Int: {"7"}, reflect.Int64: {"10000000000"},
		reflect.Float64: {"1.5", "2"}, reflect.Struct: {`"5s"`}, reflect.Slice: {`["a"]`},
	}
	for field := range reflect.TypeFor[config.Server]().Fields() {
		key := field.Tag.Get("toml")
		load := func(value string) (*config.File, error) {
			return config.Load(write(t, t.TempDir(), "berth.toml", "[server]\n"+key+" = "+value))
		}
		for _, value := range values[field.Type.Elem().Kind()] {
			tb.Equal(t, key, tb.Must(load(value))(t).Server.Flags(), map[string]string{strings.ReplaceAll(key, "_", "-"): strings.Trim(value, `["]`)})
		}
		_, err := load("2030-01-01")
		tb.Contains(t, key, fmt.Sprint(err), "server."+key+": must be")
	}
}
