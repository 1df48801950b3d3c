package catalog

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/agent/skill"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/service"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/snapshot"
)

// Latest stands for the newest version of an agent that is not known to fail. So does zero.
const Latest = -1

// Limits for the agents of the API, for each tenant. docs/limits.md states them.
const (
	maxAgents   = 1000
	maxVersions = 10_000 // of one agent
	maxStored   = 1 << 30
	// maxDefinition is in bytes, without the files. It is that of a chat's own body, since each chat gets a copy.
	maxDefinition = 16 << 20
)

var agentName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// Defaults are what an agent gives its chats. They are stored as JSON, so no name here may change.
type Defaults struct {
	CLI          string            `json:"cli,omitempty"`
	Dir          string            `json:"cwd,omitempty"`
	Instructions string            `json:"instructions,omitempty"` // as its snapshot has them
	Provider     string            `json:"provider,omitempty"`
	Model        string            `json:"model,omitempty"`
	Effort       event.Effort      `json:"effort,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	Network      egress.Policy     `json:"network,omitzero"`
	Tools        tools.Choice      `json:"tools,omitzero"`
	Services     []service.Spec    `json:"services,omitempty"`
	Skills       []skill.Folder    `json:"skills,omitempty"`
	Approvals    bool              `json:"approvals,omitempty"`
	Rules        []event.Rule      `json:"rules,omitempty"`
	Budget       account.Budget    `json:"budget,omitzero"`

	TurnTimeout  time.Duration `json:"turn_timeout,omitempty"`
	StallTimeout time.Duration `json:"stall_timeout,omitempty"`
	CallTimeout  time.Duration `json:"call_timeout,omitempty"`
}

// A Definition is all that makes a version of an agent.
type Definition struct {
	Defaults
	Build build.Request
	// Spec is the JSON that it was made from, with its secrets.
	Spec []byte
}

// A Version is a stored version of an agent, with what its chats need.
type Version struct {
	db.AgentVersion
	Defaults
	// PassedOver is a newer version that would have been chosen if its build had not failed, or zero.
	PassedOver int

	build build.Request // without its files' content
}

// AgentsConfig is what [Agents] need.
type AgentsConfig struct {
	DB        *db.DB
	Builder   *build.Builder
	Snapshots *snapshot.Store
	Network   *egress.Network
	// Secret seals the definitions.
	Secret          string
	DefaultSnapshot string
	// OnlyThisFile keeps an earlier version from standing in for an agent of the file. Whoever runs one command means the file as it is.
	OnlyThisFile bool
}

// Agents are the named agents: each tenant's own, and those of the operator's file, which all may use. A name means the tenant's own
// if it has one. The database has them all, so every node of a cluster has the same. Each version is built when it is first used.
type Agents struct {
	cfg   AgentsConfig
	vault vault
	file  fileState
}

// NewAgents returns the agents of a database.
func NewAgents(cfg AgentsConfig) *Agents {
	return &Agents{cfg: cfg, vault: newVault(cfg.DB, cfg.Secret)}
}

// List returns the agents that the tenant can use, sorted by name.
func (all *Agents) List(ctx context.Context) ([]db.Agent, error) {
	list, err := all.listed(ctx)
	for i := 0; i < len(list) && err == nil; i++ {
		list[i], err = all.showAgent(ctx, list[i])
	}
	return list, err
}

// Names returns their names.
func (all *Agents) Names(ctx context.Context) ([]string, error) {
	list, err := all.listed(ctx)
	names := make([]string, len(list))
	for i, a := range list {
		names[i] = a.Name
	}
	return names, err
}

// Find returns the agent that a name means to the tenant.
func (all *Agents) Find(ctx context.Context, name string) (db.Agent, error) {
	a, err := all.cfg.DB.Agent(ctx, name)
	if err == nil {
		return all.showAgent(ctx, a)
	}
	if !fault.NotFound.Is(err) {
		return a, err
	}
	if cause := all.file.invalid[name]; cause != nil {
		return a, fault.Unconfigured.New("invalid_request", "%v", cause)
	}
	names, listErr := all.Names(ctx)
	return a, cmp.Or[error](listErr, fault.NotFound.New("agent_not_found", "%v At the time of the request, this tenant had: %.500s.", err, cmp.Or(strings.Join(names, ", "), "none")))
}

// Versions returns an agent's versions, newest first.
func (all *Agents) Versions(ctx context.Context, a db.Agent) ([]db.AgentVersion, error) {
	list, err := all.cfg.DB.AgentVersions(ctx, a)
	list = slices.DeleteFunc(list, func(v db.AgentVersion) bool { return withdrawn(ctx, a, v.Number) })
	for i := range list {
		list[i] = withoutOthersOutput(ctx, list[i])
	}
	return list, err
}

// Version returns one of them.
func (all *Agents) Version(ctx context.Context, a db.Agent, number int) (db.AgentVersion, error) {
	if number == a.Number {
		return a.AgentVersion, nil
	}
	if withdrawn(ctx, a, number) {
		return db.AgentVersion{}, fault.NotFound.New("agent_version_not_found", "Of the operator's agent %s, this tenant can use version %d, and not %d.", a.Name, a.Default, number)
	}
	v, err := all.cfg.DB.AgentVersion(ctx, a, number)
	if err != nil {
		return v, err
	}
	return all.show(ctx, v)
}

// withdrawn reports whether a version is one of the operator's that tenants can no longer choose. It may have a secret, a file or a
// budget that the operator has since taken back.
func withdrawn(ctx context.Context, a db.Agent, number int) bool {
	return a.Tenant != tenant.Of(ctx) && number != a.Number && number != a.Default
}

// defaultOf returns the version that an agent's new chats get. One that works stands in for a newer one only if they came from
// the same place, since projects that share a data directory may each have an agent of that name.
func (all *Agents) defaultOf(ctx context.Context, a db.Agent) (db.AgentVersion, error) {
	if a.Default == a.Number || a.Origin == db.FromFile && all.cfg.OnlyThisFile {
		return a.AgentVersion, nil
	}
	working, err := all.cfg.DB.AgentVersion(ctx, a, a.Default)
	if err != nil || working.Summary.File != a.Summary.File {
		return a.AgentVersion, err
	}
	return working, nil
}

func (all *Agents) showAgent(ctx context.Context, a db.Agent) (db.Agent, error) {
	working, err := all.defaultOf(ctx, a)
	if err == nil {
		a.Default = working.Number
		a.AgentVersion, err = all.show(ctx, a.AgentVersion)
	}
	return a, err
}

// show prepares a version for the tenant, which may then use its snapshot.
func (all *Agents) show(ctx context.Context, v db.AgentVersion) (db.AgentVersion, error) {
	return withoutOthersOutput(ctx, v), all.share(ctx, v)
}

func (all *Agents) share(ctx context.Context, v db.AgentVersion) error {
	if v.Origin != db.FromFile || v.SnapshotID == "" {
		return nil
	}
	return all.cfg.Snapshots.Share(ctx, v.SnapshotID)
}

// onlyOperatorSees is what a tenant is told in place of why an agent of the file cannot be built.
const onlyOperatorSees = `The agent cannot be built. The operator can see why, with "berth build".`

func withoutOthersOutput(ctx context.Context, v db.AgentVersion) db.AgentVersion {
	if v.Tenant != tenant.Of(ctx) {
		if v.BuildID = ""; v.Error != "" {
			v.Error = onlyOperatorSees
		}
	}
	return v
}

// Get returns a version of an agent, or [Latest], whether or not it has been built.
func (all *Agents) Get(ctx context.Context, name string, number int) (*Version, error) {
	a, err := all.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	passedOver := 0
	if number <= 0 {
		if number = a.Default; number != a.Number {
			passedOver = a.Number
		}
	}
	record, err := all.Version(ctx, a, number)
	if err == nil && record.Origin == db.FromFile {
		err = all.listHostsOf(ctx, record)
	}
	if err != nil {
		return nil, err
	}
	v, err := all.vault.open(ctx, record)
	if err == nil {
		v.PassedOver = passedOver
	}
	return v, err
}

// Original returns the defaults that a chat from before versions most likely got: the first that the file has given the agent. They are
// empty if there are none.
func (all *Agents) Original(ctx context.Context, name string) (Defaults, error) {
	record, err := all.cfg.DB.FirstFileVersion(ctx, name)
	var v *Version
	if err == nil {
		v, err = all.vault.open(ctx, record)
	}
	switch {
	case err == nil:
		return v.Defaults, nil
	case fault.NotFound.Is(err), fault.Unconfigured.Is(err):
		return Defaults{}, nil
	}
	return Defaults{}, err
}

// Spec returns a version's [Definition.Spec], with its secrets. It is nil for a version that is not the tenant's own, or that was
// sealed under another secret.
func (all *Agents) Spec(ctx context.Context, v db.AgentVersion) ([]byte, error) {
	if v.Tenant != tenant.Of(ctx) {
		return nil, nil
	}
	spec, err := all.vault.read(ctx, v, v.Blobs.Spec)
	if fault.Unconfigured.Is(err) {
		return nil, nil
	}
	return spec, err
}

// CheckName reports whether an agent of the API can have this name.
func CheckName(name string) error {
	if !agentName.MatchString(name) {
		return fault.BadRequest("An agent's name has 1 to 64 lower-case letters, digits, '-' and '_', and begins with a letter or a digit; %.80q does not.", name)
	}
	return nil
}

// Put makes a definition, which has been checked, the newest version of one of the tenant's agents, unless it is that already.
func (all *Agents) Put(ctx context.Context, name string, d Definition) (_ db.Agent, change Change, _ error) {
	draft, err := all.vault.draft(ctx, name, db.FromAPI, d)
	if err != nil {
		return db.Agent{}, "", err
	}
	switch now, err := all.cfg.DB.Agent(ctx, name); {
	case err == nil && now.Digest == draft.Digest:
		return now, Unchanged, nil
	case err != nil && !fault.NotFound.Is(err):
		return now, "", err
	}
	if err := all.checkRoom(ctx, draft); err != nil {
		return db.Agent{}, "", err
	}
	v, created, err := all.cfg.DB.PutAgent(ctx, draft)
	if change = Changed; created {
		change = Added
	}
	return db.Agent{AgentVersion: v, Default: v.Number}, change, err
}

func (all *Agents) checkRoom(ctx context.Context, d db.AgentDraft) error {
	use, err := all.cfg.DB.AgentUse(ctx, d)
	for _, sealed := range d.Sealed {
		use.Bytes += int64(len(sealed))
	}
	switch {
	case err != nil:
		return err
	case use.OtherAgents >= maxAgents:
		return fault.Conflict.New("too_many_agents", "This tenant is at its limit of %d agents. Delete one first.", maxAgents)
	case use.Versions >= maxVersions:
		return fault.Conflict.New("too_many_agents", "The agent %s is at its limit of %d versions. Delete it and put it again; its chats go on.", d.Name, maxVersions)
	case use.Bytes > maxStored:
		return fault.Conflict.New("too_many_agents", "The versions of this tenant's agents would take over %d MiB. Delete an agent, which deletes its versions.", maxStored>>20)
	}
	return nil
}

// Delete deletes one of the tenant's agents, with its versions. Its chats have their own copy of all that they need.
func (all *Agents) Delete(ctx context.Context, name string) error {
	if found, err := all.cfg.DB.DeleteAgent(ctx, name); found || err != nil {
		return err
	}
	if _, err := all.Find(ctx, name); err != nil {
		return err
	}
	return db.AgentInFile(name)
}
