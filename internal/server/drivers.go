package server

import (
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/claude"
	"github.com/berth/berth/internal/agent/driver/codex"
	"github.com/berth/berth/internal/agent/driver/gemini"
	"github.com/berth/berth/internal/agent/driver/opencode"
)

// builtIn are the CLIs that every server has, in order of preference. Everything else learns of them from here.
var builtIn = []driver.Driver{
	gemini.Driver{},
	codex.Driver{},
	claude.Driver{},
	opencode.Driver{},
}
