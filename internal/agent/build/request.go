package build

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/source"
)

const (
	maxSteps = 1000
	maxPath  = 4000
)

// A Request describes a build.
type Request struct {
	Base        string         // a snapshot's id or an image; empty for the server's default
	CLI         string         // recorded in the snapshot's metadata, if not empty
	Source      *source.Source // fetched before the steps
	Dir         string         // for commands that name none
	Steps       []Step
	Network     egress.Policy
	Credentials []egress.Credential
	NoCache     bool
	Timeout     time.Duration // zero for the server's, which it cannot exceed
}

// A Step writes files, runs a command, or sets instructions: one of the three.
type Step struct {
	Files        []File
	Args         []string
	Env          map[string]string // for Args alone; it is not stored
	Dir          string
	Instructions *string // for every CLI

	Source *source.Source `json:",omitempty"` // only in the first step of a plan
}

// A File is written by a step. A relative path is in the workspace.
type File struct {
	Path    string
	Content []byte
	Mode    fs.FileMode
}

// name describes the step in logs and errors.
func (s Step) name(hidden secrets) string {
	switch {
	case s.Source != nil:
		return fmt.Sprint("fetch ", s.Source)
	case s.Args != nil:
		return fmt.Sprintf("%.200s", strings.Join(strings.Fields(hidden.mask(strings.Join(s.Args, " "))), " "))
	case s.Instructions != nil:
		return "set the instructions"
	case len(s.Files) == 1:
		return "write " + s.Files[0].Path
	}
	return fmt.Sprintf("write %d files", len(s.Files))
}

func (s Step) check() error {
	kinds := slices.DeleteFunc([]bool{s.Files != nil, s.Args != nil, s.Instructions != nil}, func(set bool) bool { return !set })
	switch {
	case len(kinds) != 1:
		return fault.BadRequest("It must have exactly one of files, cmd and instructions.")
	case s.Args != nil:
		return sandbox.Command{Args: s.Args, Env: s.Env}.Check()
	case s.Env != nil || s.Dir != "":
		return fault.BadRequest("env and cwd go only with cmd.")
	}
	for _, f := range s.Files {
		switch top, _, _ := strings.Cut(path.Clean(workspace.Abs(f.Path))[1:], "/"); {
		case strings.TrimSpace(f.Path) == "" || strings.HasSuffix(f.Path, "/") || strings.ContainsRune(f.Path, 0) || len(f.Path) > maxPath:
			return fault.BadRequest("%.200q is not the path of a file.", f.Path)
		case top == "run" || top == "dev" || top == "proc":
			return fault.BadRequest("%.200q is in /%s, which is never part of a snapshot.", f.Path, top)
		case strings.HasPrefix(path.Clean(f.Path), "/var/run/"):
			return fault.BadRequest("%.200q is in /run, which is never part of a snapshot.", f.Path)
		case f.Mode&^fs.ModePerm != 0:
			return fault.BadRequest(`The mode of %.200q is %d, which is above 0777. In JSON, write it as "0755" or 493.`, f.Path, uint32(f.Mode))
		}
	}
	return nil
}

// Check reports what would make a request fail before its first step.
func (b *Builder) Check(r Request) error {
	if len(r.Steps) > maxSteps {
		return fault.BadRequest("The build has %d steps, and the limit is %d.", len(r.Steps), maxSteps)
	}
	for i, step := range r.Steps {
		if err := step.check(); err != nil {
			return fault.BadRequest("Step %d: %v", i+1, err)
		}
	}
	if r.Source != nil {
		if err := r.Source.Check(); err != nil {
			return err
		}
	}
	return cmp.Or(sandbox.CheckDir(r.Dir), b.cfg.Gateway.CheckAccess(r.access()))
}

func (r Request) access() egress.Access {
	return egress.Access{Policy: r.Network, Credentials: r.Credentials}
}

// plan returns the request's steps, between one that fetches the source and one that records the CLI in the snapshot's metadata.
func (r Request) plan() []Step {
	steps := slices.Clone(r.Steps)
	for i, step := range steps {
		if step.Args != nil {
			steps[i].Dir = cmp.Or(step.Dir, workspace.Below(r.Dir))
		}
	}
	if r.Source != nil {
		steps = slices.Insert(steps, 0, Step{Source: r.Source})
	}
	if r.CLI != "" {
		metadata := append(driver.JSON(driver.Object{"cli": r.CLI}), '\n')
		steps = append(steps, Step{Files: []File{{Path: driver.MetadataPath, Content: metadata}}})
	}
	return steps
}
