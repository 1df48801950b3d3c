package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/sandbox"
)

// A Tool is a function of the client's.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
}

// A Use is the body of a POST to [gateway.CallsPath]. The reply is an [event.Answer].
type Use struct {
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
}

func addClientTools(server *mcp.Server, path string) error {
	var tools []Tool
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &tools)
	}
	client := &http.Client{Transport: new(http.Transport)}
	for _, tool := range tools {
		listed := &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema}
		add(server, listed, func(ctx context.Context, input json.RawMessage) (json.RawMessage, error) {
			var answer event.Answer
			err := post(ctx, client, sandbox.GatewayURL+gateway.CallsPath, http.Header{}, Use{tool.Name, input}, &answer)
			if err == nil && answer.Output == nil {
				err = errors.New(answer.Error)
			}
			return answer.Output, err
		})
	}
	return err
}
