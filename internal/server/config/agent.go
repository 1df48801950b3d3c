package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// maxFiles keeps an agent's files, in base64, within the limit on a build's request.
const maxFiles = 90 << 20

var (
	agentName  = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)
	secretFile = regexp.MustCompile(`^\.(env(\..*)?|npmrc|netrc|pypirc|git)$`)
)

// An Agent is a named agent.
type Agent struct {
	CLI          berth.CLI         `toml:"cli"`
	Base         string            `toml:"base"`
	Provider     string            `toml:"provider"`
	Model        string            `toml:"model"`
	Effort       event.Effort      `toml:"effort"`
	Instructions string            `toml:"instructions"`
	Source       *berth.Source     `toml:"source"`
	Dir          string            `toml:"cwd"`
	Files        []AgentFile       `toml:"files"`
	Setup        []string          `toml:"setup"`
	Env          map[string]string `toml:"env"`
	Services     []berth.Service   `toml:"services"`
	Tools        Tools             `toml:"tools"`
	Approvals    berth.Approvals   `toml:"approvals"`
	Rules        []event.Rule      `toml:"approval_rules"`
	Network      berth.Network     `toml:"network"`
	BuildNetwork berth.Network     `toml:"build_network"` // by default, Network
	Limits       Limits            `toml:"limits"`
	Budget       berth.Budget      `toml:"budget"`
}

// An AgentFile is a file or directory to copy, or a file's text.
type AgentFile struct {
	Path       string  `toml:"path"`
	Source     string  `toml:"source"`
	Content    *string `toml:"content"`
	Executable bool    `toml:"executable"`
}

// Limits replace the server's for one agent.
type Limits struct {
	TurnTimeout  Duration `toml:"turn_timeout"`
	StallTimeout Duration `toml:"stall_timeout"`
	CallTimeout  Duration `toml:"call_timeout"`
	BuildTimeout Duration `toml:"build_timeout"`
}

// Chat returns the settings of the agent's chats.
func (a Agent) Chat(getenv func(string) string) (berth.ChatOptions, error) {
	tools, err := a.Tools.wire(getenv)
	if a.Approvals != "" && a.Approvals != berth.ApprovalsNever && a.Approvals != berth.ApprovalsAlways {
		err = fmt.Errorf(`approvals must be "never" or "always", not %q`, a.Approvals)
	}
	return berth.ChatOptions{
		Provider: a.Provider, Model: a.Model, Effort: a.Effort, Env: a.Env, Network: a.Network, Services: a.Services,
		Tools: tools, Approvals: a.Approvals, Rules: a.Rules, Budget: &a.Budget,
	}, err
}

// Build returns the build of a named agent, with its files read. The
// instructions come last, so that a change to them reruns no set-up.
func (f *File) Build(name string) (berth.Build, error) {
	a, ok := f.Agents[name]
	if !ok {
		return berth.Build{}, fmt.Errorf("%s has no agent %q; it has: %s", f.Path, name, cmp.Or(strings.Join(f.AgentNames(), ", "), "none"))
	}
	b := berth.Build{Base: a.Base, CLI: a.CLI, Source: a.Source, Dir: a.Dir, Network: a.BuildNetwork, TimeoutSeconds: int(math.Ceil(a.Limits.BuildTimeout.Seconds()))}
	if b.Network == nil {
		b.Network = a.Network
	}
	if scheme, local, _ := strings.Cut(a.Base, ":"); scheme == "docker-archive" || scheme == "oci" {
		b.Base = scheme + ":" + f.Resolve(local)
	}
	r := fileReader{room: maxFiles}
	for i, entry := range a.Files {
		if err := r.add(f, entry); err != nil {
			return b, fmt.Errorf("%s: agents.%s.files, entry %d: %w", f.Path, name, i+1, err)
		}
	}
	if len(r.files) > 0 {
		b.Steps = append(b.Steps, berth.Step{Files: r.files})
	}
	for _, script := range a.Setup {
		b.Steps = append(b.Steps, berth.Step{Cmd: "bash", Args: []string{"-ec", script}, Env: a.Env})
	}
	if a.Instructions != "" {
		b.Steps = append(b.Steps, berth.Step{Instructions: &a.Instructions})
	}
	return b, nil
}

// AgentNames returns the agents' names, sorted.
func (f *File) AgentNames() []string { return slices.Sorted(maps.Keys(f.Agents)) }

type fileReader struct {
	files []berth.File
	room  int64
}

func (r *fileReader) add(f *File, entry AgentFile) error {
	if (entry.Source == "") == (entry.Content == nil) {
		return errors.New("it must have either source or content")
	}
	if entry.Content != nil {
		r.files = append(r.files, berth.File{Path: entry.Path, Content: []byte(*entry.Content), Mode: mode(entry.Executable)})
		return nil
	}
	source, err := filepath.EvalSymlinks(f.Resolve(entry.Source))
	if err != nil {
		return err
	}
	dest := cmp.Or(entry.Path, filepath.Base(f.Resolve(entry.Source)))
	return filepath.WalkDir(source, func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name != source && d.IsDir() && (d.Name() == ".git" || d.Name() == "node_modules"):
			return fs.SkipDir
		case d.IsDir(), name != source && secretFile.MatchString(d.Name()) && d.Name() != ".env.example":
			return nil
		case !d.Type().IsRegular():
			return fmt.Errorf("%s is a link or a special file, and only regular files are copied", name)
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		if r.room -= info.Size(); r.room < 0 {
			return fmt.Errorf("the agent's files are over the limit of %d MiB; fetch large ones in setup", maxFiles>>20)
		}
		rel, _ := filepath.Rel(source, name)
		if rel == "." && strings.HasSuffix(dest, "/") {
			rel = d.Name()
		}
		content, err := os.ReadFile(name)
		r.files = append(r.files, berth.File{Path: path.Join(dest, filepath.ToSlash(rel)), Content: content, Mode: mode(entry.Executable || info.Mode()&0o100 != 0)})
		return err
	})
}

func mode(executable bool) fs.FileMode {
	if executable {
		return 0o755
	}
	return 0o644
}
