package opencode

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
)

// OpenCode loads plugins and tools from the home, and its switch for that would leave out berth's plugin too.
// So under approvals it is shown a home of its own, which is made at each start.
const (
	guardedHome      = runDir + "/home"
	guardedConfigDir = runDir + "/config/opencode"
)

// inertSettings are those of a user's config that start no program, but for its MCP servers, which every CLI keeps.
var inertSettings = []string{"agent", "default_agent", "compaction", "instructions", "mcp", "permission", "provider", "skills", "tools", "tool_output"}

// linkHome fills $0 and $1 with links to all in the home $2 and the config directory $3 but for OpenCode's code and configs.
// Other programs' configs are linked beside $1, since its MCP servers inherit XDG_CONFIG_HOME.
const linkHome = `set -e; rm -rf "$0" "${1%/*}"; mkdir -p "$0" "$1"
find "$2" -mindepth 1 -maxdepth 1 ! -name .opencode -exec ln -st "$0" {} +
[ ! -d "${3%/*}" ] || find "${3%/*}/" -mindepth 1 -maxdepth 1 ! -name opencode -exec ln -st "${1%/*}" {} +
[ ! -d "$3" ] || find "$3/" -mindepth 1 -maxdepth 1 ! -name plugin ! -name plugins ! -name tool ! -name tools ! -name node_modules \
	! -name 'package*.json' ! -name config ! -name config.json ! -name 'opencode.json*' ! -name 'tui.json*' ! -name '.*' -exec ln -st "$1" {} +`

// guard makes the home for a chat with approvals, and points vars at it.
func guard(ctx context.Context, box *sandbox.Sandbox, vars map[string]string) error {
	if _, err := box.Run(ctx, sandbox.Command{Args: []string{"/bin/sh", "-c", linkHome, guardedHome, guardedConfigDir, sandbox.Home, configDir}}); err != nil {
		return fmt.Errorf("make %s: %w", guardedHome, err)
	}
	for _, file := range []string{"/config.json", "/opencode.json", "/opencode.jsonc"} {
		settings := driver.Pick(driver.MCPConfig{Path: configDir + file}.Settings(ctx, box), inertSettings...)
		if err := box.WriteFile(ctx, guardedConfigDir+file, strings.NewReader(string(driver.JSON(settings))), 0); err != nil {
			return fmt.Errorf("write %s: %w", guardedConfigDir+file, err)
		}
	}
	vars["OPENCODE_TEST_HOME"], vars["XDG_CONFIG_HOME"] = guardedHome, path.Dir(guardedConfigDir)
	vars["OPENCODE_CONFIG"] = ""
	vars["OPENCODE_AUTH_CONTENT"] = "{}" // A sign-in can name a config to fetch.
	return nil
}
