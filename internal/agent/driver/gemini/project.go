package gemini

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
)

func projectConfig(opts driver.Options) driver.MCPConfig {
	return driver.MCPConfig{Path: opts.WorkDir() + "/.gemini/settings.json", Key: config.Key}
}

// projectSettings returns the workspace settings that berth honours: the instruction files and, unless commands
// need approval, the MCP servers and hooks.
func projectSettings(ctx context.Context, box *sandbox.Sandbox, opts driver.Options, own []driver.MCPServer) driver.Object {
	all := projectConfig(opts).Settings(ctx, box)
	kept := driver.Object{"context": driver.Pick(all["context"], "fileName", "fileFiltering")}
	if !opts.Guarded {
		kept[config.Key] = driver.OtherServers(all[config.Key], own)
		// Those that are left out can rewrite a call to the model.
		kept["hooks"] = driver.Pick(all["hooks"], "SessionStart", "SessionEnd", "BeforeAgent", "AfterAgent", "BeforeTool", "AfterTool", "PreCompress", "Notification")
	}
	return kept
}

// instructionFiles returns the names of the files of instructions: the usual one, and those that any of the settings give.
func instructionFiles(settings ...driver.Object) []string {
	names := []string{"GEMINI.md"}
	for _, s := range settings {
		given := driver.Pick(s["context"], "fileName")["fileName"] // one, or a list
		list, _ := given.([]any)
		for _, item := range append(list, given) {
			if name, ok := item.(string); ok && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
