package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/internal/sandbox"
)

// The tools for services.
const (
	AddService     = "add_service"
	RestartService = "restart_service"
	ServiceLog     = "service_log"
)

// A ServiceReply answers a [Use] that is posted to [sandbox.ServicesPath].
type ServiceReply struct{ Text, Error string }

const (
	nameSchema = `{"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}`
	specSchema = `{"type": "object", "required": ["name", "cmd"], "properties": {
		"name": {"type": "string", "description": "Such as dev. It replaces a service of that name."},
		"cmd": {"type": "string", "description": "The program alone, such as npm. No shell is involved."},
		"args": {"type": "array", "items": {"type": "string"}},
		"env": {"type": "object", "additionalProperties": {"type": "string"}},
		"cwd": {"type": "string", "description": "Absolute, or relative to /workspace."},
		"port": {"type": "integer", "description": "The port on which it will listen. It also gets this as PORT."}}}`
)

func addServiceTools(server *mcp.Server) {
	client := &http.Client{Transport: new(http.Transport)}
	for _, tool := range []*mcp.Tool{
		{
			Name: AddService, InputSchema: json.RawMessage(specSchema),
			Description: "Start a program that must keep running, such as a dev server. It must stay in the foreground. It is restarted when it exits, " +
				"and comes back with the sandbox. Waits until it is ready or has failed, and returns the end of its log.",
		},
		{Name: RestartService, InputSchema: json.RawMessage(nameSchema), Description: "Restart a service, and wait until it is ready or has failed."},
		{Name: ServiceLog, InputSchema: json.RawMessage(nameSchema), Description: "Return a service's state and the end of its log."},
	} {
		add(server, tool, func(ctx context.Context, input json.RawMessage) (*mcp.CallToolResult, error) {
			var reply ServiceReply
			if err := post(ctx, client, sandbox.GatewayURL+sandbox.ServicesPath, http.Header{}, Use{tool.Name, input}, &reply); err != nil {
				return nil, err
			}
			if reply.Error != "" {
				return nil, errors.New(reply.Error)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: reply.Text}}}, nil
		})
	}
}
