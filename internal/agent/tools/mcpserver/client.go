package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/sandbox"
)

// A Tool is a function of the client's.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
}

// A ClientConfig is the file that describes a chat's client tools to the MCP server.
type ClientConfig struct {
	Tools      []Tool   `json:"tools"`
	ImageTypes []string `json:"image_types"` // the media types that the model takes
}

// A Use is the body of a POST to [sandbox.CallsPath]. The reply is an [event.Answer].
type Use struct {
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
}

func addClientTools(server *mcp.Server, path string) error {
	var config ClientConfig
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	client := &http.Client{Transport: new(http.Transport)}
	for _, tool := range config.Tools {
		listed := &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema}
		add(server, listed, func(ctx context.Context, input json.RawMessage) (*mcp.CallToolResult, error) {
			var answer event.Answer
			if err := post(ctx, client, sandbox.GatewayURL+sandbox.CallsPath, http.Header{}, Use{tool.Name, input}, &answer); err != nil {
				return nil, err
			}
			if answer.Output == nil {
				return nil, errors.New(answer.Error)
			}
			return clientResult(answer.Output, config.ImageTypes), nil
		})
	}
	return err
}
