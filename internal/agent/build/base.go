// Package build makes snapshots: bases from the host or an image, and builds on top of them.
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

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/snapshot"
)

// baseRevision rises whenever this package would make a different base from
// the same inputs.
const baseRevision = 6

const standardPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// A Base makes the snapshots that others are built on.
type Base struct {
	Snapshots *snapshot.Store
	Runtime   sandbox.Runtime
	// Files are more config files for every base, by path.
	Files map[string]string
	// Progress is called as each slow step begins.
	Progress func(step string)
}

// Default returns the default snapshot, and makes it if need be: the host's
// /usr, a generated /etc, and Node.js.
func (b Base) Default(ctx context.Context) (db.Snapshot, error) {
	ctx = tenant.With(ctx, tenant.Operator)
	writer := b.Snapshots.NewWriter()
	defer writer.Close()
	snap, err := b.findOrMake(ctx, writer)
	if err != nil {
		return snap, err
	}
	if b.Snapshots.Lacks(snap) { // Another node made it.
		b.Progress("Fetching the default snapshot")
	}
	_, err = b.Snapshots.Use(ctx, snap.Layers) // Keep the layers for as long as the server runs.
	return snap, err
}

func (b Base) findOrMake(ctx context.Context, writer *snapshot.Writer) (db.Snapshot, error) {
	content := db.Content{HostUsr: snapshot.HostFingerprint(), Source: "host", Env: environment(hostPath())}
	key := hash(baseRevision, layer.HostFormat(), content.HostUsr, b.Files)
	defer b.Snapshots.LockKey(ctx, key)()
	if snap, ok, err := writer.Cached(ctx, key); ok || err != nil {
		return snap, err
	}

	tools, err := toolsLayer(ctx, writer, false)
	if err != nil {
		return db.Snapshot{}, err
	}
	content.Layers = append(content.Layers, tools)
	b.Progress("Making the default snapshot")
	fills := []func(*layer.Writer){writeDebian, func(w *layer.Writer) {
		writeSkeleton(w, b.Files)
		writeHostSystem(w)
	}}
	for _, fill := range fills {
		l, err := writer.WriteLayer(ident.New("layer"), func(w *layer.Writer) error { fill(w); return nil })
		if err != nil {
			return db.Snapshot{}, err
		}
		content.Layers = append(content.Layers, l)
	}
	content.BaseLayers = len(content.Layers)
	if err := b.try(ctx, writer, content); err != nil {
		return db.Snapshot{}, err
	}
	return writer.Create(ctx, db.Base, key, content)
}

// environment returns the variables of every process in a sandbox.
func environment(path []string) map[string]string {
	return map[string]string{
		"PATH": strings.Join(append([]string{sandbox.Home + "/.local/bin", driver.BinDir}, path...), ":"),
		"HOME": sandbox.Home, "USER": "root", "SHELL": "/bin/bash", "LANG": "C.UTF-8",
		// The agent may change the sandbox's system packages, and no one is there to answer prompts.
		"PIP_BREAK_SYSTEM_PACKAGES": "1", "PIP_ROOT_USER_ACTION": "ignore", "DEBIAN_FRONTEND": "noninteractive",
	}
}

// hostPath returns the usual PATH, and what the server's own adds below /usr,
// such as /usr/local/go/bin.
func hostPath() []string {
	path := filepath.SplitList(standardPath)
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if strings.HasPrefix(dir, "/usr/") && !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	return path
}

// hash returns a cache key for values.
func hash(values ...any) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(values) // They are plain data.
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}
