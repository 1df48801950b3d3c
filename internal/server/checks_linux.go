package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/sandbox/limit"
	"github.com/berth/berth/internal/sandbox/limit/cgroup"
	"github.com/berth/berth/internal/server/datadir"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// Checks returns what a server with these settings needs of this machine.
func Checks(cfg Config) []Check {
	cfg, badCLIs := cfg.withDefaults()
	checks := []Check{
		{Name: "Linux", Run: checkKernel},
		{Name: "Host /usr", Run: func(context.Context) (string, error) { return "merged, with bash", build.CheckHost() }},
		{Name: "Node.js", Run: func(ctx context.Context) (string, error) {
			node, err := build.FindNode(ctx)
			return node.Version + " at " + node.Path + ", with npm", err
		}},
		{Name: "Data directory", Run: func(context.Context) (string, error) { return checkDataDir(cfg.DataDir) }},
		{Name: "CLIs", Run: func(context.Context) (string, error) { return checkCLIs(cfg) }},
		{Name: "Sandbox", Run: func(ctx context.Context) (string, error) { return checkSandbox(ctx, cfg) }},
		{Name: "Limits", Optional: true, Run: func(ctx context.Context) (string, error) { return checkLimits(ctx, cfg) }},
	}
	if badCLIs != nil {
		checks = append(checks, failedCheck("berth.toml", badCLIs))
	}
	checks = append(checks, cfg.pinChecks()...)
	providers, err := cfg.readProviders("")
	if err != nil {
		return append(checks, failedCheck("Providers", err))
	}
	for _, d := range cfg.Drivers {
		checks = append(checks, keyCheck(d.Info().Name, providers[d.Info().API.ID]))
	}
	for _, p := range providers.For(tenant.Operator) {
		if !p.IsDefault() {
			checks = append(checks, keyCheck(p.Name, p))
		}
	}
	return checks
}

func (cfg Config) pinChecks() (checks []Check) {
	for _, warning := range cfg.pinWarnings() {
		checks = append(checks, noteCheck("Pinned version", warning))
	}
	return checks
}

func keyCheck(name string, p *model.Provider) Check {
	return Check{Name: "Key for " + name, Optional: true, Run: func(context.Context) (string, error) {
		switch err := (model.Caller{}).CheckKey(p); {
		case err != nil:
			return "", fmt.Errorf("%w. Set it, or try --scripted", err)
		case p.Key == "" && p.Transport != nil:
			return "left to the cloud's credentials, which --models tries", nil
		case p.Key == "":
			return "none is needed", nil
		}
		return "set", nil
	}}
}

func checkKernel(context.Context) (string, error) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return "", err
	}
	release := unix.ByteSliceToString(name.Release[:])
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err == nil && (major < 5 || major == 5 && minor < 19) {
		return "", fmt.Errorf("%s is too old. Upgrade to 5.19 or later", release)
	}
	return release, nil
}

// nearestDir returns dir, or its nearest ancestor that exists, so that "berth doctor" need not create the data directory.
func nearestDir(dir datadir.Dir) string {
	path := string(dir)
	for ; path != "/"; path = filepath.Dir(path) {
		if _, err := os.Stat(path); err == nil {
			break
		}
	}
	return path
}

func checkDataDir(path string) (string, error) {
	dir, err := datadir.At(path)
	if err != nil {
		return "", err
	}
	nearest := nearestDir(dir)
	var fs unix.Statfs_t
	if err := errors.Join(unix.Access(nearest+"/.", unix.W_OK), unix.Statfs(nearest, &fs)); err != nil {
		return "", fmt.Errorf("cannot write to %s: %w. Choose another with --data-dir", nearest, err)
	}
	if err := dir.Check(); err != nil {
		return "", err
	}
	free := float64(fs.Bavail) * float64(fs.Bsize) / (1 << 30)
	if free < 2 {
		return "", fmt.Errorf("%s has %.1f GiB free, and the CLIs need up to 2. Free some, or choose another with --data-dir", nearest, free)
	}
	return fmt.Sprintf("%s, %.0f GiB free", path, free), nil
}

// checkLimits reports which sandbox limits a server could enforce if it were started like this process.
func checkLimits(ctx context.Context, cfg Config) (string, error) {
	done, refusal := cgroup.EnterScope(ctx, sandboxLimits(cfg, "").Limits)
	defer done()
	dir, err := os.MkdirTemp("", "berth-doctor") // not the data directory, whose cgroups may be in use
	if err != nil {
		return "", err
	}
	defer os.Remove(dir) //nolint:errcheck // A failed clean-up does not affect the check.
	keeper, err := limit.Open(sandboxLimits(cfg, dir))
	if err != nil {
		return "", err
	}
	lines := keeper.Watched()
	if len(lines) == 0 {
		return "all that are set can be enforced", keeper.Close()
	}
	if refusal != nil {
		lines = append(lines, "berth could not "+refusal.Error())
	}
	return strings.Join(lines, "\n"), keeper.Close()
}

// checkSandbox runs a trial sandbox on the data directory's filesystem.
func checkSandbox(ctx context.Context, cfg Config) (string, error) {
	dir, err := datadir.At(cfg.DataDir)
	if err != nil {
		return "", err
	}
	tmp, err := os.MkdirTemp(nearestDir(dir), ".berth-doctor")
	if err != nil {
		return "", fmt.Errorf("not tried: %w", err)
	}
	defer layer.Remove(tmp) //nolint:errcheck // A failed clean-up does not affect the check.
	runtime, err := openRuntime(ctx, cfg, datadir.Dir(tmp), tmp)
	if err != nil {
		return "", err
	}
	defer runtime.Close()
	ids := "its root is this user"
	if layer.HostFormat() == layer.Shifted {
		ids = fmt.Sprint("its root is uid ", layer.FirstID)
	}
	found := fmt.Sprintf("%s, overlayfs and seccomp work; %s", runtime, ids)
	code, err := build.Probe(ctx, runtime, tmp, "stat", "/") // stat fails under old versions of runsc.
	if code != 0 {
		found += "\nBut stat and ls -l fail under this version: see \"Runtimes\" in docs/sandbox.md."
	}
	if err == nil {
		// No gateway is behind this sandbox, so the connection ends at its guest.
		if code, err = build.Probe(ctx, runtime, tmp, "bash", "-c", ": </dev/tcp/192.0.2.1/9"); code != 0 {
			found += "\nBut only programs that use a proxy can reach the network: the kernel lacks nftables with NAT (nft_redir and nft_chain_nat)."
		}
	}
	return found, err
}
