package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/storage/db"
)

// A Change is what has become of an agent.
type Change string

// The changes.
const (
	Added     Change = "added"
	Changed   Change = "changed"
	Unchanged Change = "unchanged"
	Removed   Change = "removed"
)

// An Outcome is what taking up a file has done to one agent.
type Outcome struct {
	Name    string
	Change  Change
	Version int // its newest; or zero, if it was removed
}

// fileState is what a server knows of the file's agents, beside the database.
type fileState struct {
	invalid map[string]error // see [Agents.SetInvalid]

	mu     sync.Mutex
	listed []string // the digests of the versions whose hosts the network has been given
}

// A File is the agents of a berth.toml, ready to be stored.
type File struct {
	drafts []db.AgentDraft // by name
	// Digest is equal for files with equal agents.
	Digest string
}

// Seal prepares the definitions of the file at an absolute path, which have been checked.
func (all *Agents) Seal(ctx context.Context, path string, byName map[string]Definition) (File, error) {
	ctx = tenant.With(ctx, tenant.Operator)
	var f File
	var digests []byte
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		draft, err := all.vault.draft(ctx, name, db.FromFile, byName[name])
		if err != nil {
			return f, fmt.Errorf("%s: %w", Table(name), err)
		}
		draft.Summary.File = path
		f.drafts, digests = append(f.drafts, draft), fmt.Appendln(digests, name, draft.Digest)
	}
	f.Digest = all.vault.key.Digest(digests, tenant.Operator)
	return f, nil
}

// SetInvalid gives the reasons why some of the file's agents have been left out, for whoever asks for one. It must be called before
// the agents are shared.
func (all *Agents) SetInvalid(causes map[string]error) { all.file.invalid = causes }

// Knows reports whether each of a file's agents is a version that has been stored at some time.
func (all *Agents) Knows(ctx context.Context, f File) (bool, error) {
	for _, d := range f.drafts {
		if known, err := all.cfg.DB.HasAgentDigest(tenant.With(ctx, tenant.Operator), d.Name, d.Digest); !known {
			return false, err
		}
	}
	return true, nil
}

// Compare returns what [Agents.TakeUp] would do, sorted by name, without the versions.
func (all *Agents) Compare(ctx context.Context, f File) ([]Outcome, error) {
	before, err := all.cfg.DB.FileAgents(ctx)
	changes := make(map[string]Change)
	for _, a := range before {
		changes[a.Name] = Removed
	}
	for _, d := range f.drafts {
		switch i := slices.IndexFunc(before, func(a db.Agent) bool { return a.Name == d.Name }); {
		case i < 0:
			changes[d.Name] = Added
		case before[i].Digest != d.Digest:
			changes[d.Name] = Changed
		default:
			changes[d.Name] = Unchanged
		}
	}
	outcomes := make([]Outcome, 0, len(changes))
	for name, change := range changes {
		outcomes = append(outcomes, Outcome{Name: name, Change: change})
	}
	slices.SortFunc(outcomes, func(a, b Outcome) int { return strings.Compare(a.Name, b.Name) })
	return outcomes, err
}

// AnyChange reports whether an agent is other than [Unchanged].
func AnyChange(outcomes []Outcome) bool {
	return slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Change != Unchanged })
}

// TakeUp makes a file's agents those of the server and its cluster, all at once. Each that differs from its newest version gets a new one.
func (all *Agents) TakeUp(ctx context.Context, f File) ([]Outcome, error) {
	outcomes, err := all.Compare(ctx, f)
	if err == nil && AnyChange(outcomes) {
		err = all.cfg.DB.SetFileAgents(ctx, f.drafts)
	}
	if err != nil {
		return nil, err
	}
	now, err := all.cfg.DB.FileAgents(ctx)
	for i, o := range outcomes {
		if at := slices.IndexFunc(now, func(a db.Agent) bool { return a.Name == o.Name }); at >= 0 {
			outcomes[i].Version = now[at].Number
		}
	}
	return outcomes, cmp.Or(err, all.ListHosts(ctx))
}

// ListHosts tells the network which hosts the file's agents name, since those may be private. The versions that count are each
// agent's newest, and the one that its new chats get.
func (all *Agents) ListHosts(ctx context.Context) error {
	all.file.mu.Lock()
	defer all.file.mu.Unlock()
	current, err := all.currentOfFile(tenant.With(ctx, tenant.Operator))
	digests := make([]string, len(current))
	for i, v := range current {
		digests[i] = v.Digest
	}
	if err != nil || slices.Equal(digests, all.file.listed) {
		return err
	}
	var policies []egress.Policy
	var toolURLs []string
	for _, record := range current {
		v, err := all.vault.open(ctx, record)
		if fault.Unconfigured.Is(err) { // No chat can be made of it.
			continue
		} else if err != nil {
			return err
		}
		policies = append(policies, v.Network, v.build.Network)
		toolURLs = append(toolURLs, v.Tools.URLs()...)
	}
	all.cfg.Network.List(policies, toolURLs)
	all.file.listed = digests
	return nil
}

func (all *Agents) currentOfFile(ctx context.Context) (current []db.AgentVersion, _ error) {
	agents, err := all.cfg.DB.FileAgents(ctx)
	for _, a := range agents {
		working, err := all.defaultOf(ctx, a)
		if err != nil {
			return nil, err
		}
		if current = append(current, a.AgentVersion); working.Number != a.Number {
			current = append(current, working)
		}
	}
	return current, err
}

// listHostsOf calls ListHosts for a version that this node may not have heard of yet.
func (all *Agents) listHostsOf(ctx context.Context, v db.AgentVersion) error {
	all.file.mu.Lock()
	listed := slices.Contains(all.file.listed, v.Digest)
	all.file.mu.Unlock()
	if listed {
		return nil
	}
	return all.ListHosts(ctx)
}
