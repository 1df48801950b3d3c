package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/internal/sandbox"
)

// An OwnReply answers a [Use] that is posted to [sandbox.OwnToolsPath].
type OwnReply struct{ Text, Error string }

// addOwnTools offers tools that the host carries out itself.
func addOwnTools(server *mcp.Server, path string) error {
	config, err := readConfig(path)
	client := &http.Client{Transport: new(http.Transport)}
	for _, tool := range config.Tools {
		add(server, tool.listed(), func(ctx context.Context, input json.RawMessage) (*mcp.CallToolResult, error) {
			var reply OwnReply
			if err := post(ctx, client, sandbox.GatewayURL+sandbox.OwnToolsPath, http.Header{}, Use{tool.Name, input}, &reply); err != nil {
				return nil, err
			}
			if reply.Error != "" {
				return nil, errors.New(reply.Error)
			}
			return textResult(reply.Text), nil
		})
	}
	return err
}

func textResult(text string) *mcp.CallToolResult {
	if json.Valid([]byte(text)) {
		return jsonResult(json.RawMessage(text))
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
