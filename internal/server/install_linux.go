package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/install"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/server/datadir"
)

// cache returns where the CLIs are installed: for all of a user's data directories, or else in this one.
func (cfg Config) cache(data datadir.Dir) install.Cache {
	if path, err := filepath.Abs(cfg.Getenv("BERTH_CACHE_DIR")); err == nil && cfg.Getenv("BERTH_CACHE_DIR") != "" {
		return install.Cache(path)
	}
	user, err := os.UserCacheDir()
	if path := filepath.Join(user, "berth"); err == nil && os.MkdirAll(path, 0o700) == nil && canExecute(path) {
		return install.Cache(path)
	}
	return install.Cache(data.Join("cache"))
}

// canExecute reports whether programs in dir can run, as far as its filesystem has a say.
func canExecute(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) != nil || fs.Flags&unix.ST_NOEXEC == 0
}

// checkCache refuses a cache whose programs could not run.
func checkCache(cache install.Cache) error {
	if !canExecute(nearestDir(datadir.Dir(cache))) {
		return fmt.Errorf("the CLIs run from %s, and its filesystem is mounted noexec: set BERTH_CACHE_DIR to another directory", cache)
	}
	return nil
}

// openInstaller offers the CLIs to every sandbox. It installs none.
func (s *Server) openInstaller(ctx context.Context, b services, runtime sandbox.Runtime) (*install.Installer, error) {
	cache, layer := s.cfg.cache(s.Dir), s.Dir.Join("cli-layer")
	if err := checkCache(cache); err != nil {
		return nil, err
	}
	installer := install.Open(ctx, install.Config{Cache: cache, CLIs: api.Each(s.cfg.Drivers, driver.Driver.Info), Runtime: runtime, Scratch: s.Dir.Join("scratch")})
	s.onClose(installer.Close)
	b.gateway.Installs = installer
	b.snapshots.SetServerLayer(layer)
	return installer, installer.WriteLayer(layer)
}

// Install installs the named CLIs as a server with these settings would, or all of them if none is named. It needs no
// sandbox, and may run beside a server. It calls cfg.Progress as it goes, and done with a sentence for each CLI.
func Install(ctx context.Context, cfg Config, names []string, done func(text string)) error {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return err
	}
	clis := api.Each(cfg.Drivers, driver.Driver.Info)
	known := api.Each(clis, func(cli driver.Info) string { return cli.Name })
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no CLI %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	data, err := datadir.At(cfg.DataDir)
	if err != nil && cfg.Getenv("BERTH_CACHE_DIR") == "" {
		return err
	}
	cache := cfg.cache(data)
	if err := checkCache(cache); err != nil {
		return err
	}
	installer := install.Open(ctx, install.Config{Cache: cache, CLIs: clis})
	defer installer.Close()
	for _, cli := range clis {
		if len(names) > 0 && !slices.Contains(names, cli.Name) {
			continue
		}
		err := installer.Ensure(ctx, cli.Name, func(text string) { cfg.Progress(strings.TrimSuffix(text, ".")) })
		if cfg.Progress(""); err != nil {
			return err
		}
		if cli.Package == "" {
			done(cli.Name + " has no package: its command is the snapshot's.")
		} else {
			done(fmt.Sprintf("%s is installed in %s.", install.Describe(cli), cache))
		}
	}
	return nil
}

// checkCLIs says which CLIs are installed.
func checkCLIs(cfg Config) (string, error) {
	data, err := datadir.At(cfg.DataDir)
	if err != nil {
		return "", err
	}
	cache := cfg.cache(data)
	var missing []string
	for _, d := range cfg.Drivers {
		if !cache.Has(d.Info()) {
			missing = append(missing, d.Info().Name)
		}
	}
	if len(missing) == 0 {
		return fmt.Sprint("all are installed, in ", cache), checkCache(cache)
	}
	if nearest := nearestDir(datadir.Dir(cache)); unix.Access(nearest, unix.W_OK) != nil {
		return fmt.Sprintf("%s cannot be installed, since %s is not writable", strings.Join(missing, ", "), nearest), checkCache(cache)
	}
	return fmt.Sprintf("%s will be installed in %s when first used, or by \"berth install\"", strings.Join(missing, ", "), cache), checkCache(cache)
}
