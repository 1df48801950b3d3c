package main

import (
	"context"
	"fmt"
	"os"

	"github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/datadir"
	"github.com/berth/berth/internal/guest"
	"github.com/berth/berth/internal/guest/mcpserver"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/sandbox/namespaces"
)

// runInsideSandbox plays the binary's parts in a sandbox, if args asks for one.
func runInsideSandbox(args []string) (inside bool, err error) {
	switch {
	case len(args) > 0 && args[0] == namespaces.SetupCommand:
		return true, namespaces.Setup(args[1:])
	case len(args) > 0 && args[0] == guest.Command:
		return true, guest.Main()
	case len(args) > 0 && args[0] == mcpserver.Command:
		return true, mcpserver.Main(args[1:])
	}
	return false, nil
}

// openRuntime returns a runtime that has run a command. berth never runs without one.
func openRuntime(ctx context.Context, _ options, dir datadir.Dir, scratch string) (*namespaces.Runtime, error) {
	if err := build.CheckHost(); err != nil {
		return nil, err
	}
	program, err := dir.InstallGuest("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	runtime, err := namespaces.New(program)
	if err != nil {
		return nil, err
	}
	if err := build.Probe(ctx, runtime, scratch); err != nil {
		_ = runtime.Close()
		return nil, err
	}
	return runtime, nil
}

// checkSandbox runs one on the data directory's filesystem.
func checkSandbox(ctx context.Context, opts options) (string, error) {
	parent, err := nearestDir(opts.dataDir)
	if err != nil {
		return "", err
	}
	tmp, err := os.MkdirTemp(parent, ".berth-doctor")
	if err != nil {
		return "", fmt.Errorf("not tried: %w", err)
	}
	defer layer.Remove(tmp) //nolint:errcheck // The verdict is about the sandbox.
	runtime, err := openRuntime(ctx, opts, datadir.Dir(tmp), tmp)
	if err != nil {
		return "", err
	}
	ids := "its root is this user"
	if layer.HostFormat() == layer.Shifted {
		ids = fmt.Sprint("its root is uid ", layer.FirstID)
	}
	return "namespaces, overlayfs and seccomp work; " + ids, runtime.Close()
}
