package db

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
)

// An Origin says where an agent, or a version of it, was defined.
type Origin string

// The origins.
const (
	FromAPI  Origin = "api"
	FromFile Origin = "file" // berth.toml, whose agents every tenant may use
)

// An AgentVersion is one definition of a named agent. Only its build ever changes.
type AgentVersion struct {
	Tenant, Name string
	Number       int
	Origin       Origin
	Digest       string // equal for equal definitions
	Summary      AgentSummary
	Blobs        AgentBlobs
	CreatedAt    time.Time
	AgentBuild
}

// An AgentSummary is the part of a version that is no secret.
type AgentSummary struct {
	CLI      string `json:"cli,omitempty"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	Steps    int    `json:"steps"`
	File     string `json:"file,omitempty"` // the path of the berth.toml that it came from
}

// AgentBlobs are the digests of a version's sealed parts.
type AgentBlobs struct{ Definition, Spec, Files string }

// An AgentBuild is what is known of a version's builds.
type AgentBuild struct {
	SnapshotID       string // of the last that succeeded, unless that has been deleted
	BuildID          string // of the latest to end
	BuiltOn          string // the snapshot that it began with
	ErrorCode, Error string // if it failed
}

// Failed reports whether the version has no snapshot, because its build failed.
func (b AgentBuild) Failed() bool { return b.SnapshotID == "" && b.ErrorCode != "" }

// An Agent is a named agent, with its newest version.
type Agent struct {
	AgentVersion
	Default int // the newest version that has not failed; or if all have, the newest
}

// In these, $1 is the tenant that asks. It sees its own agents, and the versions that came from the file of those that the file has.
const (
	versionColumns = `v.tenant, v.name, v.version, v.origin, v.digest, v.summary, v.definition, v.spec, v.files, v.created_at,
		COALESCE(v.snapshot_id, ''), v.build_id, v.built_on, v.error_code, v.error`
	selectVersions = `SELECT ` + versionColumns + ` FROM agent_versions v WHERE (v.tenant = $1 OR v.origin = 'file') AND v.tenant = $2 AND v.name = $3 `
	selectAgents   = `SELECT ` + versionColumns + `, COALESCE((SELECT w.version FROM agent_versions w WHERE w.tenant = a.tenant AND w.name = a.name
			AND (w.tenant = $1 OR w.origin = 'file') AND (w.snapshot_id IS NOT NULL OR w.error_code = '') ORDER BY w.version DESC LIMIT 1), a.newest)
		FROM agents a JOIN agent_versions v ON v.tenant = a.tenant AND v.name = a.name AND v.version = a.newest
		WHERE (a.tenant = $1 AND a.origin <> '' OR a.tenant = '` + tenant.Operator + `' AND a.origin = 'file') `
)

func (v *AgentVersion) fields() []any {
	return []any{
		&v.Tenant, &v.Name, &v.Number, &v.Origin, &v.Digest, asJSON{&v.Summary}, &v.Blobs.Definition, &v.Blobs.Spec, &v.Blobs.Files, millis{&v.CreatedAt},
		&v.SnapshotID, &v.BuildID, &v.BuiltOn, &v.ErrorCode, &v.Error,
	}
}

func scanVersion(rows *sql.Rows, v *AgentVersion) error { return rows.Scan(v.fields()...) }

// agents selects the agents that the tenant of ctx sees, by name. One of its own hides the file's of that name.
func (db *DB) agents(ctx context.Context, condition string, args ...any) ([]Agent, error) {
	list, err := query(ctx, db, func(rows *sql.Rows, a *Agent) error { return rows.Scan(append(a.fields(), &a.Default)...) },
		selectAgents+condition+` ORDER BY a.origin`, append([]any{tenant.Of(ctx)}, args...)...)
	slices.SortStableFunc(list, func(a, b Agent) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(list, func(a, b Agent) bool { return a.Name == b.Name }), err
}

// Agents returns the tenant's agents and those of the file, sorted by name.
func (db *DB) Agents(ctx context.Context) ([]Agent, error) { return db.agents(ctx, ``) }

// FileAgents returns the agents of the file, sorted by name.
func (db *DB) FileAgents(ctx context.Context) ([]Agent, error) {
	return db.agents(tenant.With(ctx, tenant.Operator), `AND a.origin = 'file'`)
}

// NoAgent is the error for an agent that is not there, or not the caller's to see.
func NoAgent(name string) error {
	return fault.NotFound.New("agent_not_found", "There is no agent %.80q.", name)
}

// Agent returns the tenant's agent with a name, or else the file's.
func (db *DB) Agent(ctx context.Context, name string) (Agent, error) {
	list, err := db.agents(ctx, `AND a.name = $2`, name)
	return first(list, err, NoAgent(name))
}

// AgentVersions returns those of an agent's versions that the tenant of ctx sees, newest first.
func (db *DB) AgentVersions(ctx context.Context, a Agent) ([]AgentVersion, error) {
	return query(ctx, db, scanVersion, selectVersions+`ORDER BY v.version DESC`, tenant.Of(ctx), a.Tenant, a.Name)
}

// AgentVersion returns one of them.
func (db *DB) AgentVersion(ctx context.Context, a Agent, number int) (AgentVersion, error) {
	list, err := query(ctx, db, scanVersion, selectVersions+`AND v.version = $4`, tenant.Of(ctx), a.Tenant, a.Name, number)
	return first(list, err, fault.NotFound.New("agent_version_not_found", "The agent %s has no version %d. Its newest is %d.", a.Name, number, a.Number))
}

// FirstFileVersion returns the oldest version that the file has given an agent, even one that it no longer has.
func (db *DB) FirstFileVersion(ctx context.Context, name string) (AgentVersion, error) {
	list, err := query(ctx, db, scanVersion, selectVersions+`ORDER BY v.version LIMIT 1`, "", tenant.Operator, name)
	return first(list, err, NoAgent(name))
}

// HasAgentDigest reports whether a version of one of the tenant's agents has a digest.
func (db *DB) HasAgentDigest(ctx context.Context, name, digest string) (bool, error) {
	list, err := query(ctx, db, scanInt, `SELECT version FROM agent_versions WHERE tenant = $1 AND name = $2 AND digest = $3 LIMIT 1`, tenant.Of(ctx), name, digest)
	return len(list) > 0, err
}

// AgentBlob returns the sealed text of one of a version's blobs, or "" if that is no longer kept.
func (db *DB) AgentBlob(ctx context.Context, v AgentVersion, digest string) (string, error) {
	parts, err := query(ctx, db, scanString, `SELECT sealed FROM agent_blobs WHERE tenant = $1 AND name = $2 AND digest = $3 ORDER BY part`, v.Tenant, v.Name, digest)
	return strings.Join(parts, ""), err
}

// selectNewestBuilt selects, of each agent, the newest version that has a snapshot.
const selectNewestBuilt = ` FROM agents a JOIN agent_versions v ON v.tenant = a.tenant AND v.name = a.name WHERE a.origin <> '' AND v.version =
	(SELECT MAX(w.version) FROM agent_versions w WHERE w.tenant = a.tenant AND w.name = a.name AND w.snapshot_id IS NOT NULL) `

// AgentSnapshots returns the snapshot of the newest built version of each of the tenant's own agents.
func (db *DB) AgentSnapshots(ctx context.Context) ([]string, error) {
	return query(ctx, db, scanString, `SELECT v.snapshot_id`+selectNewestBuilt+`AND a.tenant = $1`, tenant.Of(ctx))
}

// SetAgentBuild records the end of a version's build. One that has failed leaves the version the snapshot that it had. It is durable.
func (db *DB) SetAgentBuild(ctx context.Context, v AgentVersion) error {
	err := db.write(ctx, durable|additive, func(t *tx) {
		t.exec(`UPDATE agent_versions SET snapshot_id = COALESCE(NULLIF($4, ''), snapshot_id), build_id = $5, built_on = $6, error_code = $7, error = $8
			WHERE tenant = $1 AND name = $2 AND version = $3`, v.Tenant, v.Name, v.Number, v.SnapshotID, v.BuildID, v.BuiltOn, v.ErrorCode, v.Error)
	})
	return onForeignKey(err, NoSnapshot(v.SnapshotID))
}
