package berth

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/berth/berth/event"
)

// A VersionRef names a version of an agent: its number, from 1, or [Latest] for the newest that works. In JSON that is "latest".
type VersionRef int

// MarshalJSON implements [json.Marshaler].
func (v VersionRef) MarshalJSON() ([]byte, error) {
	if v == Latest {
		return []byte(`"latest"`), nil
	}
	return json.Marshal(int(v))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *VersionRef) UnmarshalJSON(text []byte) error {
	switch n, err := strconv.ParseInt(string(text), 10, 32); {
	case string(text) == "null":
	case string(text) == `"latest"`:
		*v = Latest
	case err != nil || n < 1:
		return fmt.Errorf(`an agent's version is a number from 1, or "latest", and not %.40s`, text)
	default:
		*v = VersionRef(n)
	}
	return nil
}

// An AgentStatus says whether a version of an agent has a snapshot.
type AgentStatus string

// The statuses of a version.
const (
	AgentUnbuilt AgentStatus = "unbuilt" // Its first chat builds it.
	AgentReady   AgentStatus = "ready"
	AgentFailed  AgentStatus = "failed" // Only a chat that names it, or has no other choice, builds it again.
)

// An AgentVersion is one definition of a named agent. It never changes, but for what is known of its build.
type AgentVersion struct {
	Version    int            `json:"version"`
	CLI        CLI            `json:"cli,omitempty"`
	Provider   string         `json:"provider,omitempty"`
	Model      string         `json:"model,omitempty"`
	Steps      int            `json:"steps" doc:"Of its build."`
	Status     AgentStatus    `json:"status" enum:"unbuilt,ready,failed"`
	SnapshotID string         `json:"snapshot_id,omitempty" doc:"Set once it has been built."`
	BuildID    string         `json:"build_id,omitempty" doc:"Of its latest build that has ended."`
	Error      *event.Failure `json:"error,omitempty" doc:"Why that build failed."`
	CreatedAt  time.Time      `json:"created_at"`
	Spec       *AgentSpec     `json:"spec,omitempty" doc:"With (sealed) for each secret. Only the owner gets it, and not in lists."`
}

// AgentInfo describes a named agent. From Version on, its fields are those of its newest [AgentVersion].
type AgentInfo struct {
	Name           string `json:"name"`
	Origin         string `json:"origin" enum:"api,file" doc:"An agent of the file is the operator's, and every tenant can use it."`
	DefaultVersion int    `json:"default_version" doc:"The one that a new chat gets: the newest that has not failed."`

	Version    int            `json:"version" doc:"Its newest, which the other fields describe."`
	CLI        CLI            `json:"cli,omitempty"`
	Provider   string         `json:"provider,omitempty"`
	Model      string         `json:"model,omitempty"`
	Steps      int            `json:"steps" doc:"Of its build."`
	Status     AgentStatus    `json:"status" enum:"unbuilt,ready,failed"`
	SnapshotID string         `json:"snapshot_id,omitempty" doc:"Set once it has been built."`
	BuildID    string         `json:"build_id,omitempty" doc:"Of its latest build that has ended."`
	Error      *event.Failure `json:"error,omitempty" doc:"Why that build failed."`
	CreatedAt  time.Time      `json:"created_at"`
	Spec       *AgentSpec     `json:"spec,omitempty" doc:"With (sealed) for each secret. Only the owner gets it, and not in lists."`
}

func agentPath(name string) string { return "/v1/agents/" + url.PathEscape(name) }

// Agents describes the named agents that the client's tenant can use: its own, and those of the server's berth.toml.
func (c *Client) Agents(ctx context.Context) ([]AgentInfo, error) {
	var list struct{ Agents []AgentInfo }
	err := c.call(ctx, http.MethodGet, "/v1/agents", nil, &list)
	return list.Agents, err
}

// Agent describes a named agent.
func (c *Client) Agent(ctx context.Context, name string) (info AgentInfo, err error) {
	err = c.call(ctx, http.MethodGet, agentPath(name), nil, &info)
	return info, err
}

// PutAgent makes a named agent, or a new version of it, unless spec is that of its newest version. It does not build it.
func (c *Client) PutAgent(ctx context.Context, name string, spec AgentSpec) (info AgentInfo, err error) {
	err = c.call(ctx, http.MethodPut, agentPath(name), spec, &info)
	return info, err
}

// DeleteAgent deletes a named agent with all its versions. Its chats go on as they are.
func (c *Client) DeleteAgent(ctx context.Context, name string) error {
	return c.call(ctx, http.MethodDelete, agentPath(name), nil, nil)
}

// AgentVersions lists a named agent's versions, newest first.
func (c *Client) AgentVersions(ctx context.Context, name string) ([]AgentVersion, error) {
	var list struct{ Versions []AgentVersion }
	err := c.call(ctx, http.MethodGet, agentPath(name)+"/versions", nil, &list)
	return list.Versions, err
}

// AgentVersion describes one version of a named agent.
func (c *Client) AgentVersion(ctx context.Context, name string, version int) (v AgentVersion, err error) {
	err = c.call(ctx, http.MethodGet, agentPath(name)+"/versions/"+strconv.Itoa(version), nil, &v)
	return v, err
}

// AgentBuildOptions say how to build a named agent.
type AgentBuildOptions struct {
	Version int  `json:"version,omitempty" minimum:"1" doc:"By default the newest, even if its last build failed."`
	NoCache bool `json:"no_cache,omitempty" doc:"Run every step again."`
}

// BuildAgent builds a named agent, or joins the build of it that is running, and follows that as [Client.FollowBuild] does.
func (c *Client) BuildAgent(ctx context.Context, name string, opts AgentBuildOptions, log func(BuildEvent)) (BuildResult, error) {
	resp, err := c.sendJSON(ctx, http.MethodPost, agentPath(name)+"/build", opts, nil) //nolint:bodyclose // followBuild closes it.
	if err != nil {
		return BuildResult{}, err
	}
	return c.followBuild(ctx, &buildReader{first: resp, log: log})
}

// Reloaded is what a server has taken up from its berth.toml.
type Reloaded struct {
	Path     string        `json:"path" doc:"Of the file, on the server's machine."`
	Agents   []AgentChange `json:"agents" doc:"All that the file has, or had until now, by name."`
	Warnings []string      `json:"warnings,omitempty" doc:"Such as a change that takes a restart."`
}

// An AgentChange says what a reload has done to an agent.
type AgentChange struct {
	Name    string `json:"name"`
	Change  string `json:"change" enum:"added,changed,unchanged,removed"`
	Version int    `json:"version,omitempty" doc:"Its newest, unless it was removed."`
}

// Reload has the server, and so its whole cluster, take up the agents of its berth.toml. If one is not valid, nothing changes.
// It needs the admin key.
func (c *Client) Reload(ctx context.Context) (Reloaded, error) { return c.ReloadIf(ctx, "") }

// ReloadIf is [Client.Reload], but fails with the code file_changed unless the server's file has this SHA-256, in hexadecimal.
func (c *Client) ReloadIf(ctx context.Context, sha256 string) (r Reloaded, err error) {
	err = c.call(ctx, http.MethodPost, "/v1/server/reload?if_sha256="+url.QueryEscape(sha256), nil, &r)
	return r, err
}
