//go:build !linux

package server

import (
	"context"
	"errors"
	"io"
	"iter"
	"runtime"
	"slices"
)

var errNeedsLinux = errors.New(`a berth server needs Linux. To use one, set BERTH_URL and BERTH_TOKEN. To run one here, in a container:

  git clone https://github.com/berth/berth berth-source
  ` + setVariables() + `
  docker compose -f berth-source/deploy/compose.yaml up --build --wait

In place of OPENAI_API_KEY you may set GEMINI_API_KEY or ANTHROPIC_API_KEY, or BERTH_SCRIPTED to true, which needs no key.`)

// setVariables returns the commands, for this system's usual shell, that set what Compose and a client need.
func setVariables() string {
	if runtime.GOOS == "windows" {
		return `$env:BERTH_URL = "http://127.0.0.1:8470"; $env:BERTH_TOKEN = "$(New-Guid)"; $env:OPENAI_API_KEY = "..."`
	}
	return `export BERTH_URL=http://127.0.0.1:8470 BERTH_TOKEN=$(openssl rand -hex 16) OPENAI_API_KEY=...`
}

// Open needs Linux.
func Open(context.Context, Config) (*Server, error) { return nil, errNeedsLinux }

// Migrate needs Linux.
func Migrate(context.Context, Config, string, io.Writer) error { return errNeedsLinux }

// Install needs Linux.
func Install(context.Context, Config, []string, func(string)) error { return errNeedsLinux }

// Checks returns the one that fails here.
func Checks(Config) []Check {
	return []Check{{Name: "Linux", Run: func(context.Context) (string, error) { return "", errNeedsLinux }}}
}

// CLIChecks yields the one that fails here.
func CLIChecks(cfg Config, _ string) iter.Seq[Check] { return slices.Values(Checks(cfg)) }

func enterScope(context.Context, Config) (done func()) { return func() {} }
