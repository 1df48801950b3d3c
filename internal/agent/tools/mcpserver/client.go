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

// A Tool is a function of the client's, or of berth's own.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
}

func (t Tool) listed() *mcp.Tool {
	return &mcp.Tool{Name: t.Name, Description: t.Description, InputSchema: t.InputSchema}
}

// A Config is the file that describes its tools to the MCP server.
type Config struct {
	Tools      []Tool   `json:"tools"`
	ImageTypes []string `json:"image_types"` // the media types that the model takes
}

// A Use is the body of a POST to [sandbox.CallsPath], whose reply is an [event.Answer], or to [sandbox.OwnToolsPath].
type Use struct {
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
}

func readConfig(path string) (config Config, _ error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	return config, err
}

func addClientTools(server *mcp.Server, path string) error {
	config, err := readConfig(path)
	client := &http.Client{Transport: new(http.Transport)}
	for _, tool := range config.Tools {
		add(server, tool.listed(), func(ctx context.Context, input json.RawMessage) (*mcp.CallToolResult, error) {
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
