package berth

import (
	"context"
	"net/http"
	"time"
)

// A SignInLink opens the console once, with the rights of the key that made it.
type SignInLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// A SignIn changes the code at the end of a link for a [Token].
type SignIn struct {
	Code string `json:"code"`
}

// NewSignInLink makes a link to the console.
func (c *Client) NewSignInLink(ctx context.Context) (SignInLink, error) {
	var link SignInLink
	err := c.call(ctx, http.MethodPost, "/v1/sign-in/links", nil, &link)
	return link, err
}

// AgentInfo describes a named agent.
type AgentInfo struct {
	Name       string `json:"name"`
	CLI        CLI    `json:"cli,omitempty"`
	Model      string `json:"model,omitempty"`
	Steps      int    `json:"steps" doc:"Of its build."`
	SnapshotID string `json:"snapshot_id,omitempty" doc:"Set once it has been built or used, since the server started."`
}

// An AgentList holds the named agents, by name.
type AgentList struct {
	Agents []AgentInfo `json:"agents"`
}

// AgentBuildOptions describe a build of a named agent.
type AgentBuildOptions struct {
	NoCache bool `json:"no_cache,omitempty"`
}

// Agents describes the server's named agents.
func (c *Client) Agents(ctx context.Context) ([]AgentInfo, error) {
	var list AgentList
	err := c.call(ctx, http.MethodGet, "/v1/agents", nil, &list)
	return list.Agents, err
}
