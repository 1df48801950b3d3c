package api

import (
	"cmp"
	"slices"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/tools"
)

func toolSet(wire berth.Tools) tools.Set {
	set := tools.Set{NoShell: wire.Shell != nil && !*wire.Shell}
	if b := wire.Browser; b != nil && !b.Off {
		set.Browser = &tools.Browser{RelayURL: b.RelayURL}
	}
	for _, tool := range wire.Client {
		set.Client = append(set.Client, tools.Client(tool))
	}
	for _, server := range wire.MCP {
		set.MCP = append(set.MCP, tools.Server(server))
	}
	return set
}

// joinTools lays a chat's tools over its agent's.
func joinTools(agent, own berth.Tools) berth.Tools {
	joined := berth.Tools{Browser: cmp.Or(own.Browser, agent.Browser), Shell: cmp.Or(own.Shell, agent.Shell), MCP: slices.Concat(agent.MCP, own.MCP)}
	if own.Browser != nil && *own.Browser == (berth.Browser{}) && agent.Browser != nil && !agent.Browser.Off {
		joined.Browser = agent.Browser // with its relay
	}
	joined.Client = append(slices.DeleteFunc(slices.Clone(agent.Client), func(tool berth.ClientTool) bool {
		return slices.ContainsFunc(own.Client, func(other berth.ClientTool) bool { return other.Name == tool.Name })
	}), own.Client...)
	return joined
}

// patchTools replaces each kind of tool that a patch has. Those of the chat's named agent stay.
func (b Backend) patchTools(settings *chat.Settings, patch berth.Tools) {
	var agent berth.Tools
	if a := b.Agents[settings.Agent]; a != nil {
		agent = a.Chat.Tools
	}
	set, old := toolSet(joinTools(agent, patch)), settings.Tools
	if patch.Browser == nil || *patch.Browser == (berth.Browser{}) && old.Browser != nil { // "true" keeps its relay.
		set.Browser = old.Browser
	}
	if patch.Client == nil {
		set.Client = old.Client
	}
	if patch.MCP == nil {
		set.MCP = old.MCP
	} else if set.MCP == nil {
		set.MCP = []tools.Server{} // which replaces even servers that cannot be unsealed
	}
	if patch.Shell == nil {
		set.NoShell = old.NoShell
	}
	settings.Tools = set
}
