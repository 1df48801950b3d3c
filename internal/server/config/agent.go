package config

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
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
	"github.com/berth/berth/internal/base/fault"
)

// maxFiles keeps an agent's files, in base64, within the limit on a build's request.
const maxFiles = 90 << 20

var (
	agentName  = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)
	secretFile = regexp.MustCompile(`^\.(env(\..*)?|npmrc|netrc|pypirc|git)$`)
)

// A Host is what an agent may take from the operator's machine: files, relative to berth.toml, and variables.
// An agent that is not the operator's has none.
type Host struct {
	File   *File
	Getenv func(name string) string
}

func adminOnly(key, remedy string) error {
	return fault.Forbidden.New("admin_only", "Only the server's admin key can set %s, which reads from the server's machine. %s", key, remedy)
}

// decodeAgents takes the file's agents, whose keys have been checked, by way of JSON, so that they mean what they would in a request.
func decodeAgents(tables map[string]any) (map[string]berth.AgentSpec, error) {
	agents := make(map[string]berth.AgentSpec, len(tables))
	for name, table := range tables {
		var spec berth.AgentSpec
		text, err := json.Marshal(table)
		if err == nil {
			err = json.Unmarshal(text, &spec)
		}
		if agents[name] = spec; err != nil {
			return nil, fmt.Errorf("agents.%s: %s", name, strings.TrimPrefix(err.Error(), "json: "))
		}
	}
	return agents, nil
}

// AgentChat returns the settings of an agent's chats. host may be nil.
func AgentChat(a berth.AgentSpec, host *Host) (berth.ChatOptions, error) {
	tools, err := chatTools(a.Tools, host)
	var skills []berth.Skill
	if err == nil {
		skills, err = chatSkills(a.Skills, host)
	}
	if a.Approvals != "" && a.Approvals != berth.ApprovalsNever && a.Approvals != berth.ApprovalsAlways {
		err = fmt.Errorf(`approvals must be "never" or "always", not %q`, a.Approvals)
	}
	return berth.ChatOptions{
		Provider: a.Provider, Model: a.Model, Effort: a.Effort, Env: a.Env, Network: a.Network, Services: a.Services,
		Tools: tools, Skills: skills, Approvals: a.Approvals, Rules: a.Rules, Budget: &a.Budget,
	}, err
}

// Build returns the build of one of the file's agents.
func (f *File) Build(name string) (berth.Build, error) {
	a, ok := f.Agents[name]
	if !ok {
		return berth.Build{}, fmt.Errorf("%s has no agent %q; it has: %s", f.Path, name, cmp.Or(strings.Join(f.AgentNames(), ", "), "none"))
	}
	b, err := AgentBuild(a, &Host{File: f})
	if err != nil {
		err = fmt.Errorf("%s: agents.%s: %w", f.Path, name, err)
	}
	return b, err
}

// AgentBuild returns an agent's build, with its files read. host may be nil. The
// instructions come last, so that a change to them reruns no set-up.
func AgentBuild(a berth.AgentSpec, host *Host) (berth.Build, error) {
	b := berth.Build{Base: a.Base, CLI: a.CLI, Source: a.Source, Dir: a.Dir, Network: a.BuildNetwork, TimeoutSeconds: int(math.Ceil(a.Limits.BuildTimeout.Seconds()))}
	if b.Network == nil {
		b.Network = a.Network
	}
	if scheme, local, _ := strings.Cut(a.Base, ":"); host != nil && (scheme == "docker-archive" || scheme == "oci") {
		b.Base = scheme + ":" + host.File.Resolve(local)
	}
	r := fileReader{host: host, room: maxFiles}
	for i, entry := range a.Files {
		if err := r.add(entry); err != nil {
			return b, fmt.Errorf("files, entry %d: %w", i+1, err)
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
	host  *Host
	files []berth.File
	room  int64
}

func (r *fileReader) add(entry berth.AgentFile) (err error) {
	var content []byte
	switch {
	case entry.Source != "" && entry.Content == nil && entry.Binary == nil:
		return r.copy(entry)
	case entry.Source != "" || (entry.Content == nil) == (entry.Binary == nil):
		return errors.New("it must have either source or content, or else content_base64")
	case entry.Content != nil:
		content = []byte(*entry.Content)
	default:
		if content, err = base64.StdEncoding.DecodeString(*entry.Binary); err != nil {
			return fmt.Errorf("content_base64: %w", err)
		}
	}
	r.files = append(r.files, berth.File{Path: entry.Path, Content: content, Mode: mode(entry.Executable)})
	return r.spend(int64(len(content)))
}

func (r *fileReader) spend(size int64) error {
	if r.room -= size; r.room < 0 {
		return fault.TooLarge.New("too_large", "the agent's files are over the limit of %d MiB; fetch large ones in setup", maxFiles>>20)
	}
	return nil
}

// copy adds a file or directory of the host.
func (r *fileReader) copy(entry berth.AgentFile) error {
	if r.host == nil {
		return adminOnly("files.source", "Give content or content_base64.")
	}
	f := r.host.File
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
		if err := r.spend(info.Size()); err != nil {
			return err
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
