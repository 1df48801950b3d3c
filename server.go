package berth

import (
	"context"
	"net/http"
)

// ServerInfo describes a server.
type ServerInfo struct {
	Version     string            `json:"version"`
	Tenant      string            `json:"tenant" doc:"That of the request's key."`
	Admin       bool              `json:"admin" doc:"The request has the admin key."`
	Scripted    bool              `json:"scripted" doc:"Replies come from the scripted model, not a real one."`
	Temporary   bool              `json:"temporary" doc:"A command runs it for its own duration."`
	CLIs        []CLI             `json:"clis"`
	Agents      []string          `json:"agents" doc:"The named agents."`
	MissingKeys map[string]string `json:"missing_keys" doc:"For each CLI that has no model key, the variable to set."`
	Pool        Pool              `json:"pool"`

	CLIDetails    []CLIInfo `json:"cli_details" doc:"One for each of clis, in the same order."`
	WebhookEvents []string  `json:"webhook_events" doc:"The types of event that a webhook can ask for."`
}

// Pool counts the spare sandboxes, whose CLI waits for a new chat.
type Pool struct {
	Ready    int `json:"ready"`
	Starting int `json:"starting" doc:"Those that are still to be started."`
}

// Server describes the server.
func (c *Client) Server(ctx context.Context) (ServerInfo, error) {
	var info ServerInfo
	err := c.call(ctx, http.MethodGet, "/v1/server", nil, &info)
	return info, err
}

// Backup has the server copy its data, while it runs, into a new data directory on its machine.
func (c *Client) Backup(ctx context.Context, path string) error {
	return c.call(ctx, http.MethodPost, "/v1/backups", map[string]string{"path": path}, nil)
}
