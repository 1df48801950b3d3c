package berth

import (
	"context"
	"net/http"
)

// A Provider is a server that answers a CLI's model calls, as a tenant sees it.
type Provider struct {
	Name        string   `json:"name"`
	API         string   `json:"api" enum:"openai,google,anthropic"`
	CLI         CLI      `json:"cli" doc:"The CLI that speaks that API."`
	Default     bool     `json:"default" doc:"The tenant's chats with that CLI use it, unless they name another."`
	Key         string   `json:"key" enum:"own,server,none,missing" doc:"Whose key its calls have: the tenant's own, or the server's. With none it needs no key, and with missing it refuses turns."`
	Model       string   `json:"model,omitempty" doc:"For a chat that names none. By default, the CLI's choice."`
	Models      []string `json:"models" doc:"The names that the operator has mapped. It may have other models too."`
	ContextSize int64    `json:"context_size,omitempty" doc:"In tokens, if the operator has set it."`
	Fallbacks   []string `json:"fallbacks" doc:"The providers that take a call which it fails."`
}

// Providers lists those that the key's tenant may use.
func (c *Client) Providers(ctx context.Context) ([]Provider, error) {
	var list struct{ Providers []Provider }
	err := c.call(ctx, http.MethodGet, "/v1/providers", nil, &list)
	return list.Providers, err
}
