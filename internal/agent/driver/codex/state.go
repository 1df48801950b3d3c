package codex

import (
	"context"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
)

// Creating its databases takes half of Codex's first start, so a base snapshot has empty ones to copy. They are
// keyed by the size of the codex binary, since a build may replace it.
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

// prepareState sets up Codex's databases, and returns a function to call once Codex has started. Errors are ignored, since Codex works without them.
//
// The databases of an unfinished start are deleted: if Codex was killed while indexing its sessions, its lock
// would block every later Codex for 15 minutes.
func prepareState(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) (started func()) {
	script := "rm " + startedMark + " && exit; rm -rf " + sandbox.StateDir + "/*"
	if opts.Session == "" { // Codex indexes earlier sessions only into databases that it has made itself.
		script += "; " + copySeed
	}
	_, _ = box.Run(ctx, sandbox.Command{Args: []string{"sh", "-c", script}})
	return func() { _ = box.WriteFile(ctx, startedMark, strings.NewReader(""), 0o644) }
}
