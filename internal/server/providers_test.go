package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/server/config"
	tb "github.com/berth/berth/internal/testbed"
)

// checkModels returns what "berth doctor --models" finds. The default providers have no keys, and so are not called.
func checkModels(t *testing.T, text string, env ...string) (report string) {
	path := filepath.Join(t.TempDir(), "berth.toml")
	tb.Check(t, os.WriteFile(path, []byte(text), 0o644))
	for _, check := range server.ModelChecks(server.Config{File: tb.Must(config.Load(path))(t), Getenv: tb.Getenv(env...)}) {
		found, err := check.Run(t.Context())
		report += fmt.Sprintln(check.Name+":", found, err)
	}
	return report
}

func TestMistakesInProviders(t *testing.T) {
	valid := fmt.Sprintf("[providers.a]\napi = 'openai'\nurl = 'http://127.0.0.1:%d'\n", tb.FreePorts(t, 1)[0])
	for text, want := range map[string]string{
		"[providers.a]":                                `providers.a: api must be "openai"`,
		"[providers.a]\napi = 'openai'":                "url is not an http or https URL",
		strings.Replace(valid, "//", "//u:SECRET@", 1): "url has a user or a password",
		"[providers.openai]\napi = 'google'":           "choose another name",
		valid + "key_env = 'sk-SECRET'":                "key_env must be the name",
		valid + "key_header = 'a b'":                   `key_header cannot be "a b"`,
		valid + "headers = { host = 'b' }":             `"host" is not a header that can be set`,
		valid + `headers = { a = "SECRET\nb" }`:        "must be one line",
		valid + "headers_env = { a = 'UNSET' }":        "the variable UNSET is not set",
		valid + "models = { a = '' }":                  "a model's name must have",
		valid + "cloud = 'bedrock'":                    `the cloud "bedrock" needs api = "anthropic"`,
		valid + "region = 'us-east-1'":                 "need a cloud",
		"[providers.google]\ncloud = 'vertex'":         "a default provider cannot have a cloud",
		valid + "context_size = 32":                    "a context size must be from",
		valid + "fallbacks = ['b']":                    `there is no provider "b"`,
		valid + "fallbacks = ['a']":                    "cannot fall back to itself",
		valid + "fallbacks = ['google']":               `"google" has the API "google"`,
	} {
		report := checkModels(t, text)
		tb.Contains(t, text, report, want)
		tb.Equal(t, "it has a secret", strings.Contains(report, "SECRET"), false)
	}
}

func TestModelChecks(t *testing.T) {
	scripted := tb.NewModel()
	defer scripted.Close()
	closed := fmt.Sprint("http://127.0.0.1:", tb.FreePorts(t, 1)[0])
	report := checkModels(t, strings.NewReplacer("SCRIPTED", scripted.URL, "CLOSED", closed).Replace(`
		[providers]
		a = { api = "anthropic", url = "SCRIPTED", context_size = 65536 }
		g = { api = "google", url = "SCRIPTED", models = { "*" = "mapped" } }
		o = { api = "openai", url = "SCRIPTED/v1", key_env = "O_KEY" }
		gone = { api = "openai", url = "CLOSED" }
		unset = { api = "openai", url = "SCRIPTED", key_env = "UNSET" }
		[agents.x]
		provider = "o"
		model = "the-agents"`), "O_KEY=made-up-key")
	tb.Contains(t, "the report", report, "a: claude-opus-5-6 answered", "65536 tokens", "g: mapped answered", "o: the-agents answered",
		"Nothing answers at the URL "+closed, "set UNSET", "set OPENAI_API_KEY")
	tb.Equal(t, "calls", len(scripted.Requests("Say OK.")), 3)
}
