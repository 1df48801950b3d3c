package mcpserver

import (
	"bytes"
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
		listed := &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: listable(tool.InputSchema)}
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

// listable returns a schema that means the same, in a form that MCP takes. Its clients refuse the
// whole list of tools for a property that is true or false, and its server a misplaced x-mcp-header,
// which stdio has no use for. Any other schema is returned as it is, with its keys in their order.
func listable(schema json.RawMessage) json.RawMessage {
	switch string(schema) {
	case "true":
		return json.RawMessage(`{}`)
	case "false":
		return json.RawMessage(`{"not":{}}`)
	}
	var keywords, properties map[string]json.RawMessage
	_ = json.Unmarshal(schema, &keywords) // What is not an object has neither.
	_ = json.Unmarshal(keywords["properties"], &properties)
	_, changed := keywords[headerKeyword]
	for name, property := range properties {
		properties[name] = listable(property)
		changed = changed || !bytes.Equal(properties[name], property)
	}
	if !changed {
		return schema
	}
	if delete(keywords, headerKeyword); properties != nil {
		keywords["properties"], _ = json.Marshal(properties)
	}
	schema, _ = json.Marshal(keywords)
	return schema
}

const headerKeyword = "x-mcp-header"
