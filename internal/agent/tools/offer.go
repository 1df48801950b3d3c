package tools

import (
	"strings"

	"github.com/berth/berth/internal/agent/tools/mcpserver"
	"github.com/berth/berth/internal/agent/tools/schema"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// quirks are the schema workarounds for each provider and its CLI.
var quirks = map[*model.Provider]schema.Quirks{
	model.OpenAI: {DropsTuples: true},
	model.Google: {RefusesLoops: true, Validates: true},
}

// offer returns the client's tools as a provider's models are to see them.
func (s Set) offer(provider *model.Provider) (mcpserver.ClientConfig, error) {
	config := mcpserver.ClientConfig{ImageTypes: provider.ImageTypes}
	for _, tool := range s.Client {
		input, err := schema.CompileInput(inputSchema(tool))
		if err != nil {
			return mcpserver.ClientConfig{}, err
		}
		offer := input.Offer(quirks[provider])
		if tool.InputSchema = offer.Schema; offer.Note != "" {
			tool.Description = strings.TrimSpace(tool.Description + "\n\n" + offer.Note)
		}
		config.Tools = append(config.Tools, tool)
	}
	return config, nil
}
