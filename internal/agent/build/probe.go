package build

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// Bare writes a minimal root below dir that can run the host's programs, and returns the spec of a sandbox on
// it. It needs no snapshot store and no CLIs.
func Bare(dir string) (sandbox.Spec, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return sandbox.Spec{}, err
	}
	base := filepath.Join(dir, "base")
	w := layer.HostFormat().NewWriter(base)
	writeSkeleton(w, nil)
	writeHostLinks(w)
	if err := w.Err(); err != nil {
		return sandbox.Spec{}, err
	}
	return sandbox.Spec{Dir: filepath.Join(dir, "sandbox"), Layers: []string{base}, HostUsr: true, Env: environment(hostPath())}, nil
}

// Probe runs one command in a [Bare] sandbox, with its files below parent, and returns its exit code.
func Probe(ctx context.Context, rt sandbox.Runtime, parent string, args ...string) (code int, err error) {
	dir, err := os.MkdirTemp(parent, "probe")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, layer.Remove(dir)) }()
	spec, err := Bare(dir)
	if err != nil {
		return 0, err
	}
	box, err := sandbox.Start(ctx, rt, spec)
	if err != nil {
		return 0, err
	}
	code, err = box.Run(ctx, sandbox.Command{Args: args})
	return code, errors.Join(err, box.Close())
}
