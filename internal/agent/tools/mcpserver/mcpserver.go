// Package mcpserver is berth's MCP server, which a CLI runs in its sandbox. It
// offers the browser's tools, berth's own or the chat's client tools, and passes each use on
// through the gateway. Like all in a sandbox, the host does not trust it.
package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The arguments that make the berth binary call [Main]: Command, then Browser, or else
// Own or Client with the path of a [Config].
const (
	Command = "__mcp"
	Browser = "browser"
	Own     = "own"
	Client  = "client"
)

// Main serves on standard input and output until the CLI hangs up.
func Main(args []string) (err error) {
	server := mcp.NewServer(&mcp.Implementation{Name: "berth", Version: "1"}, nil)
	switch {
	case len(args) == 1 && args[0] == Browser:
		addBrowserTools(server)
	case len(args) == 2 && args[0] == Own:
		err = addOwnTools(server, args[1])
	case len(args) == 2 && args[0] == Client:
		err = addClientTools(server, args[1])
	default:
		err = errors.New("usage: berth __mcp browser | own FILE | client FILE")
	}
	if err != nil {
		return err
	}
	return server.Run(context.Background(), &mcp.StdioTransport{})
}

// add offers a tool. An error of run's is a result, for the model to read.
func add(server *mcp.Server, tool *mcp.Tool, run func(context.Context, json.RawMessage) (*mcp.CallToolResult, error)) {
	server.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		input := r.Params.Arguments
		if len(input) == 0 || string(input) == "null" {
			input = json.RawMessage("{}")
		}
		result, err := run(ctx, input)
		if err != nil {
			result = new(mcp.CallToolResult)
			result.SetError(err)
		}
		return result, nil
	})
}

// post sends a JSON body, and decodes the reply whatever its status. It has no
// time limit: a call waits for a person.
func post(ctx context.Context, client *http.Client, url string, header http.Header, body, reply any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(text))
	if err != nil {
		return err
	}
	req.Header = header
	req.Header.Set("Content-Type", "application/json")
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if text, err = io.ReadAll(resp.Body); err == nil && json.Unmarshal(text, reply) != nil {
		err = fmt.Errorf("%s answered %s: %.300s", req.URL.Host, resp.Status, bytes.TrimSpace(text))
	}
	return err
}
