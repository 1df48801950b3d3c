package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/seal"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
)

// A vault seals a definition into three blobs, and opens them: what every new chat reads, what only a build reads, and what only its owner reads.
type vault struct {
	db  *db.DB
	key seal.Key
}

func newVault(database *db.DB, secret string) vault {
	return vault{database, seal.NewKey(secret, "berth agents")}
}

// stored is the blob that every new chat reads.
type stored struct {
	Defaults Defaults      `json:"defaults"`
	Build    build.Request `json:"build"` // Its steps' files are nil.
}

// draft seals a definition for the tenant of ctx.
func (v vault) draft(ctx context.Context, name string, origin db.Origin, d Definition) (db.AgentDraft, error) {
	request, files := d.Build, make(map[int][]build.File) // by step
	request.Steps = slices.Clone(request.Steps)
	for i, step := range request.Steps {
		if step.Files != nil {
			files[i], request.Steps[i].Files = step.Files, nil
		}
	}
	definition, err := json.Marshal(stored{d.Defaults, request})
	if err != nil {
		return db.AgentDraft{}, fault.BadRequest("The agent cannot be stored: %v.", err)
	}
	if len(definition) > maxDefinition {
		return db.AgentDraft{}, fault.TooLarge.New("too_large", "Without its files, the agent takes over %d MiB, counting env once for each command of setup.", maxDefinition>>20)
	}
	content, _ := json.Marshal(files) // Strings and bytes always encode.
	draft := db.AgentDraft{
		Name: name, Base: request.Base, Sealed: make(map[string]string),
		Summary: db.AgentSummary{CLI: d.CLI, Provider: d.Provider, Model: d.Model, Steps: len(request.Steps)},
	}
	add := func(plain []byte) string {
		digest := v.key.Digest(plain, tenant.Of(ctx))
		draft.Sealed[digest] = v.key.Seal(plain, place(tenant.Of(ctx), digest))
		return digest
	}
	draft.Blobs = db.AgentBlobs{Definition: add(definition), Spec: add(d.Spec), Files: add(content)}
	draft.Digest = v.key.Digest(fmt.Append(nil, origin, draft.Blobs), tenant.Of(ctx))
	return draft, nil
}

func place(tenantID, digest string) string { return tenantID + " " + digest }

func (v vault) read(ctx context.Context, version db.AgentVersion, digest string) ([]byte, error) {
	sealed, err := v.db.AgentBlob(ctx, version, digest)
	if err != nil {
		return nil, err
	}
	if sealed == "" {
		return nil, fault.NotFound.New("agent_version_not_found", "Version %d of the agent %s is deleted, or so old that its files are no longer kept.", version.Number, version.Name)
	}
	plain, err := v.key.Open(sealed, place(version.Tenant, digest))
	if err != nil {
		return nil, fault.Unconfigured.New("secrets_unreadable",
			"Version %d of the agent %s was stored under another BERTH_SECRET than the server has. Put the agent again, or give the server its old secret.", version.Number, version.Name)
	}
	return plain, nil
}

func (v vault) open(ctx context.Context, record db.AgentVersion) (*Version, error) {
	plain, err := v.read(ctx, record, record.Blobs.Definition)
	if err != nil {
		return nil, err
	}
	var s stored
	err = json.Unmarshal(plain, &s)
	return &Version{AgentVersion: record, Defaults: s.Defaults, build: s.Build}, err
}

// request returns a version's whole build.
func (v vault) request(ctx context.Context, version *Version) (build.Request, error) {
	request := version.build
	plain, err := v.read(ctx, version.AgentVersion, version.Blobs.Files)
	if err != nil {
		return request, err
	}
	var files map[int][]build.File
	err = json.Unmarshal(plain, &files)
	request.Steps = slices.Clone(request.Steps)
	for i := range request.Steps {
		request.Steps[i].Files = files[i]
	}
	return request, err
}

// CheckSecret returns an error for the first of the tenant's agents of the API that secret cannot open.
func CheckSecret(ctx context.Context, database *db.DB, secret string) error {
	agents, err := database.Agents(ctx)
	for i := 0; i < len(agents) && err == nil; i++ {
		if agents[i].Origin == db.FromAPI { // The file's are sealed anew when a server starts.
			_, err = newVault(database, secret).open(ctx, agents[i].AgentVersion)
		}
	}
	return err
}
