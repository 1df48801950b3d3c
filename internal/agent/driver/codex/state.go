package codex

import (
	"context"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
)

// Making its databases is half of Codex's first start, so a base has empty
// ones to copy. They go by the program's size, since a build may replace it.
const (
	findSeed = `seed=/opt/berth/seed/codex-$(wc -c < ` + driver.BinDir + `/codex); `

	makeSeed = findSeed + `mkdir -p /run/seed/home /run/seed/state "${seed%/*}"; cd /run/seed
		{ echo '{"id":1,"method":"initialize","params":{"clientInfo":{"name":"berth","version":"1"}}}'; while [ ! -s reply ]; do sleep 0.01; done; } |
		{ CODEX_HOME=$PWD/home CODEX_SQLITE_HOME=$PWD/state timeout 20 codex -c features.plugins=false app-server >reply || echo failed >reply; }
		grep -q '"result"' reply; cp -R state "$seed"`

	copySeed = findSeed + `exec cp "$seed"/* ` + sandbox.StateDir
)

// startedMark is beside the databases if the last start on them finished.
const startedMark = sandbox.StateDir + "/started"

// prepareState readies Codex's databases, and returns what to call once it has
// started. Codex can do without them, so a failure here is none.
//
// Those of a start that never finished are dropped: if it was killed while it
// indexed its sessions, its lease would keep every later Codex out for 15 minutes.
func prepareState(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) (started func()) {
	script := "rm " + startedMark + " && exit; rm -rf " + sandbox.StateDir + "/*"
	if opts.Session == "" { // Codex indexes earlier sessions only into databases that it has made itself.
		script += "; " + copySeed
	}
	_, _ = box.Run(ctx, sandbox.Command{Args: []string{"sh", "-c", script}})
	return func() { _ = box.WriteFile(ctx, startedMark, strings.NewReader(""), 0o644) }
}
