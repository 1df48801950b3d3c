package oci

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/berth/berth/internal/sandbox"
)

// quirks are the non-standard flags and mounts that an OCI runtime needs.
type quirks struct {
	global, run []string // flags before and after "run"
	guest       []string // arguments of [GuestCommand]
	mounts      []specs.Mount
}

// known holds each runtime's quirks, by the name in its --version. Each is told not to manage cgroups, and not to use up the kernel's keyring quota.
var known = map[string]quirks{
	"crun": {global: []string{"--cgroup-manager=disabled"}, run: []string{"--no-new-keyring"}},
	"runsc": {
		// An overlay of its own would keep writes from the upper directory. Only the guest's set-up may open a raw socket.
		global: []string{"--ignore-cgroups", "--network=none", "--overlay2=none", "--net-raw"},
		guest:  []string{onGVisor},
		mounts: []specs.Mount{
			// runsc hides an empty /tmp under a tmpfs, unless a mount names
			// that place. One of an unknown type is then skipped.
			{Destination: "/tmp", Type: "unmounted", Source: "none"},
			// runsc lets a sandbox unlink a mount point that it does not know of.
			{Destination: sandbox.GuestPath, Type: "bind", Source: bundleRoot + sandbox.GuestPath, Options: []string{"bind", "ro", "nosuid"}},
			// runsc takes it that nothing else changes the root's files, and remembers which are missing. In a mount it looks again.
			{Destination: sandbox.ProgramDir, Type: "bind", Source: bundleRoot + sandbox.ProgramDir, Options: []string{"bind", "ro", "nosuid"}},
		},
	},
}

// A program is an installed OCI runtime.
type program struct {
	path, name, version string
	flags               []string // the operator's
	quirks
}

const versionTimeout = 10 * time.Second

// versionText matches a runtime's name and version, followed by a mention of the OCI specification.
var versionText = regexp.MustCompile(`(?is)^(\S+)\s+(?:version:?\s+)?(\S+).*\bspec`)

// findProgram looks name up in PATH, and asks it what it is.
func findProgram(ctx context.Context, name string, flags []string) (program, error) {
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return program{}, fmt.Errorf("cannot find the runtime: %w. Install it, or use the runtime namespaces", err)
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env, cmd.WaitDelay = environ, time.Second
	out, err := cmd.Output()
	if err != nil {
		return program{}, fmt.Errorf("%s is not an OCI runtime such as runsc or crun: --version: %w", path, err)
	}
	match := versionText.FindStringSubmatch(string(out))
	if match == nil {
		return program{}, fmt.Errorf("%s is not an OCI runtime such as runsc or crun: its --version names no specification", path)
	}
	return program{path: path, name: match[1], version: match[2], flags: flags, quirks: known[match[1]]}, nil
}

// command runs the bundle in the working directory. berth's flags follow the
// operator's, and so win. No two containers share a state directory, so one id does for all.
func (p program) command() []string {
	return slices.Concat([]string{p.path}, p.flags, p.global, []string{"--root", bundleState, "run"}, p.run, []string{"sandbox"})
}
