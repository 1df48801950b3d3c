package api

import (
	"cmp"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/gateway"
)

// Patching returns the change that a patch makes.
func (b Backend) Patching(patch berth.ChatPatch) func(*chat.Chat) {
	return func(c *chat.Chat) {
		settings := &c.Settings
		settings.Model = strings.TrimSpace(*cmp.Or(patch.Model, &settings.Model))
		settings.Instructions = *cmp.Or(patch.Instructions, &settings.Instructions)
		settings.Env, c.Metadata = merge(settings.Env, patch.Env), merge(c.Metadata, patch.Metadata)
		if patch.Network != nil {
			settings.Network = gateway.Policy(patch.Network)
		}
		if patch.Tools != nil {
			b.patchTools(settings, *patch.Tools)
		}
		if patch.Approvals != "" {
			settings.Approvals = patch.Approvals == berth.ApprovalsAlways
		}
	}
}

// merge applies a JSON merge patch.
func merge(values map[string]string, patch map[string]*string) map[string]string {
	if values == nil && patch != nil {
		values = make(map[string]string)
	}
	for name, value := range patch {
		if delete(values, name); value != nil {
			values[name] = *value
		}
	}
	return values
}
