package berth

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// SandboxOptions describe a new plain sandbox. Only what is set is sent, and the server decides the rest.
type SandboxOptions struct {
	Name           string            `json:"name,omitempty" doc:"Unique in its tenant, and taken wherever its id is. By default, its id."`
	SnapshotID     string            `json:"snapshot_id,omitempty"`
	Runtime        string            `json:"runtime,omitempty" doc:"In place of a snapshot, one of the operator's runtimes, such as node22."`
	Source         *Source           `json:"source,omitempty" doc:"Fetched into the workspace before the sandbox is made."`
	Persistent     *bool             `json:"persistent,omitempty" doc:"Whether a stop keeps its files. By default it does."`
	TimeoutSeconds int               `json:"timeout_seconds,omitempty" minimum:"1" maximum:"86400" doc:"How long each session lasts. By default, 300."`
	Network        Network           `json:"network,omitzero" required:"false"`
	NetworkRules   []NetworkRule     `json:"network_rules,omitempty"`
	Credentials    []Credential      `json:"credentials,omitempty"`
	Env            map[string]string `json:"env,omitempty" doc:"Variables for its commands, terminals and services. No reply has their values."`
	Tags           map[string]string `json:"tags,omitempty" doc:"Yours, to find the sandbox by."`
	Ports          []int             `json:"ports,omitempty" doc:"Each gets a public URL."`
	Resources      Resources         `json:"resources,omitzero" required:"false"`
	Services       []Service         `json:"services,omitempty" doc:"Programs that run whenever the sandbox does."`
	Retention      Retention         `json:"retention,omitzero" required:"false"`
}

// Resources are a sandbox's own limits, within the operator's. Zero leaves one to the operator.
type Resources struct {
	CPUs     float64 `json:"cpus,omitempty" minimum:"0"`
	MemoryMB int64   `json:"memory_mb,omitempty" minimum:"0"`
}

// Retention says how long a sandbox's snapshots last.
type Retention struct {
	TTLSeconds *int `json:"ttl_seconds,omitempty" minimum:"0" maximum:"1000000000" doc:"The life of each, the current one included; 0 is for ever. By default only automatic ones expire, 30 days after the next."`
	Keep       int  `json:"keep,omitempty" minimum:"0" doc:"How many of the newest are kept. By default, all."`
}

// A SandboxStatus says whether a sandbox has a running session.
type SandboxStatus string

// The statuses of a sandbox.
const (
	SandboxRunning SandboxStatus = "running"
	SandboxStopped SandboxStatus = "stopped"
)

// A Sandbox is one that an app drives itself, with no chat. Its fields are as they were when the server sent them.
// Get one from a [Client].
type Sandbox struct {
	ID                string            `json:"id"`
	Name              string            `json:"name"`
	Status            SandboxStatus     `json:"status" enum:"running,stopped"`
	Session           Session           `json:"session" doc:"Its latest."`
	ChatID            string            `json:"chat_id,omitempty" doc:"The newest chat that uses it."`
	SnapshotID        string            `json:"snapshot_id" doc:"The one that it was made from."`
	CurrentSnapshotID string            `json:"current_snapshot_id,omitempty" doc:"The last that was taken of it, or the one that it was rolled back to."`
	Runtime           string            `json:"runtime,omitempty"`
	Persistent        bool              `json:"persistent"`
	TimeoutSeconds    int               `json:"timeout_seconds,omitempty" doc:"Of each new session."`
	Network           []string          `json:"network,omitzero" required:"false" doc:"Absent if it is the operator's default."`
	NetworkRules      []NetworkRuleInfo `json:"network_rules,omitempty"`
	CredentialURLs    []string          `json:"credential_urls,omitempty"`
	EnvNames          []string          `json:"env_names,omitempty"`
	Tags              map[string]string `json:"tags"`
	Routes            []Route           `json:"routes" doc:"One for each of its ports."`
	Resources         Resources         `json:"resources"`
	Retention         Retention         `json:"retention"`
	CreatedAt         time.Time         `json:"created_at"`
	UpdatedAt         time.Time         `json:"updated_at"`

	Workspace `json:"-"`
}

// A SandboxPatch changes a sandbox. What is nil or zero stays as it is.
type SandboxPatch struct {
	Persistent      *bool              `json:"persistent,omitempty"`
	TimeoutSeconds  int                `json:"timeout_seconds,omitempty" minimum:"1" maximum:"86400" doc:"From the next session on."`
	Network         Network            `json:"network,omitzero" required:"false"`
	NetworkRules    []NetworkRule      `json:"network_rules,omitzero" required:"false" doc:"Replaces them all."`
	AddNetworkRules []NetworkRule      `json:"add_network_rules,omitempty" doc:"Each goes last, or replaces the one with its host and its match."`
	Credentials     []Credential       `json:"credentials,omitzero" required:"false" doc:"Replaces them all."`
	Env             map[string]*string `json:"env,omitempty" doc:"Merged; null removes a variable."`
	Tags            map[string]*string `json:"tags,omitempty" doc:"Merged; null removes a tag."`
	Ports           []int              `json:"ports,omitzero" required:"false" doc:"Replaces them all."`
	Resources       *Resources         `json:"resources,omitempty" doc:"Replaced whole, from the next session on."`
	Services        []Service          `json:"services,omitempty" doc:"Each is added, or replaces the one with its name."`
	Retention       *Retention         `json:"retention,omitempty" doc:"Replaced whole, from the next snapshot on. A longer life also holds for the current automatic one."`
}

// NewSandbox makes a sandbox, and returns once it runs, with its source fetched.
func (c *Client) NewSandbox(ctx context.Context, opts SandboxOptions) (*Sandbox, error) {
	return c.sandboxCall(ctx, http.MethodPost, "/v1/sandboxes", opts)
}

// Sandbox returns the sandbox with a name or an id. It does not resume it.
func (c *Client) Sandbox(ctx context.Context, nameOrID string) (*Sandbox, error) {
	return c.sandboxCall(ctx, http.MethodGet, sandboxPath(nameOrID), nil)
}

func (c *Client) sandboxCall(ctx context.Context, method, path string, body any) (*Sandbox, error) {
	sandbox := new(Sandbox)
	if err := c.call(ctx, method, path, body, sandbox); err != nil {
		return nil, err
	}
	return sandbox.bind(c), nil
}

// bind makes a sandbox that a reply has filled usable.
func (s *Sandbox) bind(client *Client) *Sandbox {
	s.Workspace = Workspace{client, sandboxPath(s.ID)}
	return s
}

func sandboxPath(nameOrID string) string { return "/v1/sandboxes/" + escapeSegment(nameOrID) }

// A SandboxFilter selects the sandboxes that match all of it. The zero value selects all.
type SandboxFilter struct {
	NamePrefix string
	Status     SandboxStatus
	Tags       map[string]string
}

// Sandboxes yields the sandboxes that a filter selects, newest first. Those of chats are among them.
func (c *Client) Sandboxes(ctx context.Context, filter SandboxFilter) iter.Seq2[*Sandbox, error] {
	query := url.Values{"name_prefix": {filter.NamePrefix}, "status": {string(filter.Status)}}
	for name, value := range filter.Tags {
		query.Set("tags["+name+"]", value)
	}
	return listed(ctx, c, "/v1/sandboxes", query, "sandboxes", func(s *Sandbox) { s.bind(c) })
}

// Update applies a patch, and returns the sandbox as it then is. It does not resume it.
func (s *Sandbox) Update(ctx context.Context, patch SandboxPatch) (*Sandbox, error) {
	return s.client.sandboxCall(ctx, http.MethodPatch, s.path(""), patch)
}

// Delete ends the sandbox's processes, deletes its files and its automatic snapshots, and frees its name.
func (s *Sandbox) Delete(ctx context.Context) error {
	return s.client.call(ctx, http.MethodDelete, s.path(""), nil, nil)
}

// SandboxForkOptions name a copy of a sandbox, and say how its settings differ from the original's.
type SandboxForkOptions struct {
	Name string `json:"name,omitempty" doc:"By default, its id."`
	SandboxPatch
}

// Fork makes a running sandbox with this one's present files and its settings.
func (s *Sandbox) Fork(ctx context.Context, opts SandboxForkOptions) (*Sandbox, error) {
	return s.client.sandboxCall(ctx, http.MethodPost, s.path("/fork"), opts)
}
