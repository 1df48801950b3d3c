// Package build makes snapshots.
package build

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/store"
)

// baseRevision rises whenever this package would make a different base from
// the same inputs.
const baseRevision = 1

// A Base makes the snapshots that others are built on.
type Base struct {
	Snapshots *snapshot.Store
	CLIs      []driver.Info
	// CacheDir keeps the installed CLIs, for all of a user's data directories.
	CacheDir string
	// Progress is told of each slow step as it begins.
	Progress func(step string)
}

// Default returns the default snapshot, and makes it if need be: the host's
// /usr, a generated /etc, and the CLIs.
func (b Base) Default(ctx context.Context) (store.Snapshot, error) {
	content := store.Content{HostUsr: snapshot.HostFingerprint(), Env: environment(hostPath())}
	key := hash(baseRevision, layer.HostFormat(), content.HostUsr, b.packages(), b.configFiles())
	if snap, ok, err := b.Snapshots.Cached(ctx, key); ok || err != nil {
		return snap, err
	}

	tools, err := b.toolsLayer(ctx)
	if err != nil {
		return store.Snapshot{}, err
	}
	b.Progress("Making the default snapshot")
	system, err := b.Snapshots.WriteLayer(ident.New("layer"), func(w *layer.Writer) error {
		writeSkeleton(w, b.configFiles())
		writeHostSystem(w)
		return nil
	})
	if err != nil {
		return store.Snapshot{}, err
	}
	content.Layers = []store.Layer{tools, system}
	return b.Snapshots.Create(ctx, key, content)
}

func (b Base) configFiles() map[string]string {
	files := make(map[string]string)
	for _, cli := range b.CLIs {
		for path, content := range cli.Files {
			files[path] = content
		}
	}
	return files
}

// environment returns the variables of every process in a sandbox.
func environment(path []string) map[string]string {
	return map[string]string{
		"PATH": strings.Join(append([]string{sandbox.Home + "/.local/bin", driver.BinDir}, path...), ":"),
		"HOME": sandbox.Home, "USER": "root", "SHELL": "/bin/bash", "LANG": "C.UTF-8",
	}
}

// hostPath returns the usual PATH, and what the server's own adds below /usr,
// such as /usr/local/go/bin.
func hostPath() []string {
	path := []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if strings.HasPrefix(dir, "/usr/") && !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	return path
}

// hash returns a key that stands for values.
func hash(values ...any) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(values) // They are plain data.
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}
