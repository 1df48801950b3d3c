package opencode

import (
	"cmp"
	"context"
	"maps"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

const (
	provider     = "berth" // the gateway's name in OpenCode's config
	defaultModel = "gpt-5.5"
)

func modelName(opts driver.Options) string { return cmp.Or(opts.Model, defaultModel) }

// config returns what the plugin lays over the snapshot's config.
func config(ctx context.Context, box *sandbox.Sandbox, opts driver.Options, mcp driver.MCP) driver.Object {
	opts.ContextSize = opts.AssumedContext()
	variants := driver.Object{usualEffort: driver.Object{}}
	for _, effort := range []event.Effort{event.LowEffort, event.MediumEffort, event.HighEffort} { // Few servers know a higher one.
		variants[string(effort)] = driver.Object{"reasoningEffort": effort}
	}
	var skills []string
	for _, dir := range opts.ProjectDirs() {
		skills = append(skills, dir+"/.opencode/skill", dir+"/.opencode/skills", dir+"/.agents/skills", dir+"/.claude/skills")
	}
	if opts.Guarded { // It is not shown this directory then.
		skills = append(skills, sandbox.Home+"/.opencode/skill", sandbox.Home+"/.opencode/skills")
	}
	all := driver.Object{
		"model": provider + "/" + modelName(opts), "small_model": provider + "/" + modelName(opts), "enabled_providers": []string{provider},
		"provider": driver.Object{provider: driver.Object{
			"npm": "@ai-sdk/openai-compatible",
			"options": driver.Object{
				"baseURL": sandbox.GatewayURL + model.OpenAI.Path, "apiKey": model.PlaceholderKey,
				"headerTimeout": driver.ModelTimeout.Milliseconds(), "chunkTimeout": driver.ModelTimeout.Milliseconds(),
			},
			"models": driver.Object{modelName(opts): driver.Object{
				"variants": variants, "attachment": true, "modalities": driver.Object{"input": []string{"text", "image"}, "output": []string{"text"}},
				"limit": driver.Object{"context": opts.ContextSize, "input": opts.ContextSize, "output": opts.ContextSize - opts.CompactAt()},
			}},
		}},
		"compaction":   driver.Object{"reserved": opts.ContextSize - opts.CompactAt(), "tail_turns": 0},
		"agent":        driver.Object{"title": driver.Object{"disable": true}}, // which costs a call to the model
		"instructions": []string{instructionsPath},
		"skills":       driver.Object{"paths": skills},
		"permission":   permissions(opts),
		"mcp":          servers(ctx, box, opts, mcp),
		"share":        "disabled",
		"snapshot":     false, // berth has checkpoints.
	}
	if opts.Guarded { // They run a project's code after an edit or a read.
		all["formatter"], all["lsp"] = false, false
	}
	return all
}

// permissions hide tools. They never ask: OpenCode would not for a command such as "> file", or for a subagent. The plugin does.
func permissions(opts driver.Options) driver.Object {
	rules := driver.Object{"external_directory": "allow", "doom_loop": "allow", "read": "allow", "question": "deny", "websearch": "deny"}
	if !opts.Web.Fetch {
		rules["webfetch"] = "deny"
	}
	if opts.NoShell {
		rules["bash"], rules["edit"] = "deny", "deny"
	}
	return rules
}

// servers returns berth's MCP servers and, unless commands need approval, the project's.
func servers(ctx context.Context, box *sandbox.Sandbox, opts driver.Options, mcp driver.MCP) driver.Object {
	all := driver.Object{}
	for _, file := range []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"} {
		if !opts.Guarded {
			maps.Copy(all, driver.OtherServers(driver.MCPConfig{Path: opts.WorkDir() + "/" + file, Key: "mcp"}.Servers(ctx, box), mcp.Servers))
		}
	}
	for _, s := range mcp.Servers {
		if all[s.Name] = (driver.Object{"type": "local", "command": []string{s.Command}}); s.URL != "" {
			all[s.Name] = driver.Object{"type": "remote", "url": s.URL, "oauth": false}
		}
	}
	return all
}
