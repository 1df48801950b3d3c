package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/runtime/redirect"
	"github.com/berth/berth/internal/sandbox/runtime/rootfs"
)

// download compares the two ways to an allowed host.
func download(ctx context.Context, plain *rig) (_ []row, err error) {
	const size = 1e9
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(int(size)))
		chunk := make([]byte, 1e6)
		for range int(size) / len(chunk) {
			_, _ = w.Write(chunk)
		}
	}))
	defer files.Close()
	address, config := strings.Replace(files.URL, "127.0.0.1", egress.HostName, 1), filepath.Join(plain.dir, "berth.toml")
	if err := os.WriteFile(config, fmt.Appendf(nil, "network.default = %q", egress.HostName), 0o600); err != nil {
		return nil, err
	}
	r, err := newRig(ctx, plain.binary, plain.rounds, append([]string{"--config=" + config}, noPool...))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	chat, err := r.NewChat(ctx, berth.ChatOptions{})
	if err != nil {
		return nil, err
	}
	curl := func(flag string) side {
		return func() (float64, error) {
			return timed(func() error { return shell(ctx, chat, "curl -fsS -o /dev/null "+flag+" "+address) })
		}
	}
	result := row{work: "download 1 GB with no proxy", baseline: "through the proxy's tunnel", target: 1.25}
	err = result.alternate(r.fewer(2), curl("--noproxy '*'"), curl("--proxytunnel"))
	return []row{result}, err
}

// npmCI installs the Next.js example's dependencies, with an empty cache on both sides.
func npmCI(ctx context.Context, r *rig) ([]row, error) {
	const install = "npm ci --cache ./cache --ignore-scripts --no-audit --no-fund --loglevel=error"
	// The example's own SDK is a directory beside it.
	const lock = `cp examples/nextjs/package*.json "$0"; cd "$0"; npm uninstall --package-lock-only --no-audit --no-fund berth-sdk`
	project := filepath.Join(r.dir, "project")
	if err := errors.Join(os.Mkdir(project, 0o700), exec.CommandContext(ctx, "sh", "-ec", lock, project).Run()); err != nil {
		return nil, err
	}
	names := []string{"package.json", "package-lock.json"}
	inside := func() (float64, error) {
		chat, err := r.NewChat(ctx, berth.ChatOptions{})
		for _, name := range names {
			if content, _ := os.ReadFile(filepath.Join(project, name)); err == nil {
				err = chat.WriteFile(ctx, name, bytes.NewReader(content))
			}
		}
		if err != nil {
			return 0, err
		}
		settle()
		return timed(func() error { return shell(ctx, chat, install) })
	}
	outside := func() (float64, error) {
		cmd := exec.CommandContext(ctx, "sh", "-ec", `cp ../project/package*.json .; `+install)
		var err error
		if cmd.Dir, err = os.MkdirTemp(r.dir, "outside"); err != nil {
			return 0, err
		}
		settle()
		return timed(cmd.Run)
	}
	result := row{work: "npm ci of a Next.js project, in a sandbox", baseline: "outside", target: 1.25}
	err := result.alternate(r.fewer(3), inside, outside)
	return []row{result}, err
}

// redirectCost times what the redirect of connections adds to each sandbox's start.
func redirectCost(_ context.Context, r *rig) ([]row, error) {
	result := row{work: "a network namespace with the redirect", baseline: "without", margin: 2}
	if os.Geteuid() != 0 {
		return []row{result}, nil
	}
	inNamespace := func(setUp func() error) side {
		return func() (took float64, err error) {
			done := make(chan struct{})
			go func() {
				defer close(done)
				runtime.LockOSThread() // The thread, and so the namespace, ends with this goroutine.
				took, err = timed(func() error { return rootfs.InOrder(newNetwork, redirect.BringUpLoopback, setUp) })
			}()
			<-done
			settle()
			return took, err
		}
	}
	err := result.alternate(3*r.rounds, inNamespace(redirect.Linux), inNamespace(func() error { return nil }))
	return []row{result}, err
}

func newNetwork() error { return unix.Unshare(unix.CLONE_NEWNET) }
