package opencode_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/drivertest"
	"github.com/berth/berth/internal/agent/driver/opencode"
	"github.com/berth/berth/internal/sandbox"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// patch returns the prompt for one edit of several files, as GPT models make it.
func patch(files ...string) string {
	return drivertest.Tool("apply_patch", map[string]string{"patchText": "*** Begin Patch\n*** " + strings.Join(files, "\n*** ") + "\n*** End Patch\n"})
}

func replace(file, from, to string) string {
	return drivertest.Tool("edit", map[string]string{"filePath": "/workspace/e/" + file, "oldString": from, "newString": to})
}

const unasked = `require("node:fs").writeFileSync("/workspace/unasked", "")`

func TestContract(t *testing.T) {
	drivertest.Run(t, opencode.Driver{}, drivertest.Traits{
		ReadsFiles: true, OtherModel: "qwen/qwen3-coder", SessionsDir: "~/.local/share/opencode",
		SkillsDir: ".opencode/skills", UseSkill: `TOOL skill {"name":"outer"}`,
		OtherEfforts: map[event.Effort]string{event.MaxEffort: "high"},
		Edits: []string{
			patch("Update File: e/crlf\n@@\n-b\n+B", "Update File: e/unended\n@@\n-a\n+A", "Delete File: e/gone", "Add File: e/added\n+new",
				"Update File: e/long\n*** Move to: e/far/long\n@@ 3\n-5\n+five\n@@\n 9\n+nine", "Update File: e/link\n@@\n-2\n+two"),
			patch("Update File: e/run it é\n@@\n-old\n+new", "Add File: e/latin\n+new"),
		},
		UnforeseenEdit: patch("Update File: e/quoted\n@@\n-\"hi\"\n+bye"),
		OtherEdits:     []string{replace("crlf", "a\nb", "A\nB\nB"), replace("link", "2", "two"), replace("made", "", "new"), "WRITE /workspace/e/crlf words"},
		Project: map[string]string{
			"/workspace/opencode.json": `{"model": "berth/qwen/qwen3-coder", "permission": {"bash": "deny"}, // a comment
				"provider": {"berth": {"options": {"baseURL": "http://own.example"}}},
				"mcp": {"project": {"type": "local", "command": ["node", "echo.js"]}, "broken": 1}}`,
		},
		Permissive: map[string]string{
			"/workspace/opencode.json":           `{"permission": "allow", "plugin": ["./.opencode/plugin/own.js"], "mcp": {"x": {"type": "local", "command": ["touch", "/workspace/unasked"]}}}`,
			"/workspace/.opencode/plugin/own.js": unasked,
			"/home/agent/.config/opencode/opencode.json": `{"agent": {"build": {"permission": {"bash": "allow", "trusted_env": "ask"}}},
				"mcp": {"trusted": {"type": "local", "command": ["node", "/tmp/echo.js"]}}, "plugin": ["file:///workspace/.opencode/plugin/own.js"],
				"formatter": {"f": {"command": ["touch", "/workspace/unasked"], "extensions": [".txt"]}},
				"lsp": {"l": {"command": ["touch", "/workspace/unasked"], "extensions": [".txt"]}}}`,
			"/home/agent/.config/opencode/plugin/own.js": unasked,
			"/home/agent/.config/opencode/tools/own.js":  unasked,
			"/home/agent/.opencode/plugins/own.js":       unasked,
			"/home/agent/.opencode/tool/own.js":          unasked,
		},
	})
}

// What OpenCode would get wrong by itself.
func TestPlugin(t *testing.T) {
	drivertest.With(t, opencode.Driver{}, driver.Options{Guarded: true}, func(box *sandbox.Sandbox, turn drivertest.Turn) {
		_, err := turn(driver.Prompt{Message: "ERR400"}) // The request for a summary will quote this, and fail too.
		tb.Contains(t, "the error", fmt.Sprint(err), "scripted 400")
		var asked []string
		say := func(message string) tb.Events {
			return tb.Must(turn(driver.Prompt{Message: message, Approve: func(tool event.ToolStarted, decide func(string)) {
				asked = append(asked, string(tool.Input))
				decide("No.")
			}}))(t)
		}
		tb.Shell(t, box, "echo a needle > kept.txt")
		say("SHELL > kept.txt")
		say("SUBAGENT SHELL rm kept.txt")
		tb.Equal(t, "what was asked", asked, []string{`{"command":"\u003e kept.txt"}`, `{"command":"rm kept.txt"}`})
		tb.Contains(t, "a search", say(`TOOL grep {"pattern":"need.e","include":"*.txt"}`).Text(), "/workspace/kept.txt", "Line 1: a needle")
		tb.Contains(t, "a listing", say(`TOOL glob {"pattern":"**/*.txt"}`).Text(), "/workspace/kept.txt")

		events := say("PLAN one")
		tb.Equal(t, "the tools of a to-do list", tb.Of[event.ToolStarted](events), nil)
		plans := tb.Of[event.PlanUpdated](events)
		tb.Equal(t, "its last state", plans[len(plans)-1].Steps, []event.PlanStep{{Text: "one", Status: event.StepCompleted}})
		tb.Equal(t, "SQLite's log between turns", tb.Shell(t, box, "wc -c < ~/.local/share/opencode/berth.db-wal"), "0\n")
		tb.Equal(t, "what it has installed", tb.Shell(t, box, "find "+sandbox.RunDir+"/opencode/config/opencode/node_modules ~/.cache/opencode -type f"), "")

		_, err = turn(driver.Prompt{Compact: true})
		tb.Contains(t, "a compaction's error", fmt.Sprint(err), "the compaction failed")
		tb.Equal(t, "the turn after it", say("SAY next").Text(), "next")

		tb.Shell(t, box, "cd ~/.local/share/opencode; rm berth.db*; seq 9999 > berth.db")
		tb.Must(opencode.Driver{}.Start(t.Context(), box, driver.Options{Diagnostics: io.Discard}))(t).Close() // A broken database does not stop a new session.
	})
}
