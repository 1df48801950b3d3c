package codex

import (
	"context"

	"github.com/berth/berth/internal/driver"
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

	copySeed = `set -- ` + sandbox.StateDir + `/*; [ -e "$1" ] || { ` + findSeed + `exec cp "$seed"/* ` + sandbox.StateDir + `; }`
)

// seed gives a new session's sandbox the empty databases, if it has none.
// Codex indexes earlier sessions only into databases that it has made itself.
func seed(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) {
	if opts.Session == "" {
		_, _ = box.Run(ctx, sandbox.Command{Args: []string{"sh", "-c", copySeed}}) // Codex can do without.
	}
}
