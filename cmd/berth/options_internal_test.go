package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// loadBeside loads the options with a berth.toml and a .env that the user has trusted.
func loadBeside(t *testing.T, toml, dotEnv string) (*options, error) {
	enterFolder(t, toml, dotEnv)
	mustRun(t, "trust")
	opts := newOptions()
	return opts, opts.load(t.Context())
}

func TestDotEnvGivesOnlyOwnVariables(t *testing.T) {
	opts, err := loadBeside(t, "[server]\nmax_live = 2", "BERTH_MAX_LIVE=3\nBERTH_CONFIG=other.toml\nAWS_ACCESS_KEY_ID=made-up\nNODE_OPTIONS=--inspect\n")
	got := fmt.Sprintf("%v %d %s %q %q", err, opts.MaxLive, opts.configPath, os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("NODE_OPTIONS"))
	if want := `<nil> 3 berth.toml "" ""`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEmptyPathsLeaveTheDefaults(t *testing.T) {
	opts, err := loadBeside(t, "[server]\ndata_dir = ''\ntls_cert = ''\ntls_key = ''", "")
	if err != nil || opts.DataDir != newOptions().DataDir || opts.TLSCert != "" || opts.TLSKey != "" {
		t.Errorf("got %v, with the paths %q, %q and %q", err, opts.DataDir, opts.TLSCert, opts.TLSKey)
	}
}

func TestSettingsOutOfRange(t *testing.T) {
	for line, want := range map[string]string{
		"public_url = 'httpx://example.com'": "must begin with http:// or https://",
		"preview_domain = 'example.com/a'":   "preview-domain must be a name alone",
		"max_live = 0":                       "max-live must be at least 1",
		"blob_cache = -1":                    "blob-cache must be from 0 to 1e15",
	} {
		if _, err := loadBeside(t, "[server]\n"+line, ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
