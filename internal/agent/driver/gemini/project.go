package gemini

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/tail"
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

// instructionFiles returns the names of the files of instructions: the usual one, found, and those that any of the settings give.
func instructionFiles(found string, settings ...driver.Object) []string {
	names := slices.Compact([]string{"GEMINI.md", cmp.Or(found, "GEMINI.md")})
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

// surveyScript takes the project's directories. Its first line is the name of their instructions: Gemini CLI's own, or else another CLI's.
// Then come the skills of all but the last, which is the only one that Gemini CLI looks in.
const surveyScript = `
	for name in GEMINI.md AGENTS.md CLAUDE.md ""; do for dir; do [ -f "$dir/$name" ] && break 2; done; done
	echo "$name"
	while [ $# -gt 1 ]; do
		for skill in "$1"/.gemini/skills/*/SKILL.md "$1"/.agents/skills/*/SKILL.md; do
			[ -f "$skill" ] && echo "$skill" && sed -n '/^---/,/^---/{p;1!{/^---/q;};}' "$skill" | head -c 2000
		done
		shift
	done | head -c 60000`

// survey returns the name of the project's file of instructions, if it has one, and a text about the skills that Gemini CLI would miss.
func survey(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) (name, skills string, _ error) {
	out := tail.New(64 << 10)
	_, err := box.Run(ctx, sandbox.Command{Args: append([]string{"/bin/sh", "-c", surveyScript, "sh"}, opts.ProjectDirs()...), Stdout: out})
	if name, skills, _ = strings.Cut(out.Take(), "\n"); skills != "" {
		skills = "\n\nThe project also has these skills. When one fits the task, read its file and follow it.\n\n" + skills
	}
	return name, skills, err
}
