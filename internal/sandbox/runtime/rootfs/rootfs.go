// Package rootfs makes a sandbox's filesystem. Every runtime uses it, so what a
// sandbox wrote under one can be read under another.
package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// MountPoint is where in a sandbox's directory its root is mounted.
const MountPoint = "mnt"

// Other names in that directory.
const (
	stateDir  = "state"
	stateWork = "work/state"
	emptyDir  = "work/empty"
	usrView   = "work/host"
)

// ErrNamespaces marks the kernel's refusal to make a namespace.
var ErrNamespaces = errors.New("create namespaces")

// A Plan describes a sandbox's filesystem.
type Plan struct {
	Dir     string
	Layers  []string // relative to Dir, lowest first
	HostUsr string   // where the host's /usr is, if it lies below the layers
	Guest   string
	Format  layer.Format

	Certificates      string
	Programs          string
	ReadOnlyWorkspace bool
}

// A Maker makes filesystems in the host's format.
type Maker struct {
	guest  string
	format layer.Format
	idmap  *os.File // a user namespace with the sandboxes' ids, in the Shifted format
}

// NewMaker returns a Maker whose filesystems hold guest, a berth binary that
// anyone may execute and that stays in place.
func NewMaker(guest string) (m *Maker, err error) {
	m = &Maker{guest: guest, format: layer.HostFormat()}
	if m.format == layer.Shifted {
		if m.idmap, err = newUserNamespace(guest); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// Close releases the Maker. What it mounted is not affected.
func (m *Maker) Close() error {
	if m.idmap == nil {
		return nil
	}
	return m.idmap.Close()
}

// Prepare makes a sandbox's directories.
func (m *Maker) Prepare(spec sandbox.Spec) (Plan, error) {
	plan := Plan{Dir: spec.Dir, Guest: m.guest, Format: m.format, Certificates: spec.Certificates, Programs: spec.Programs.Dir, ReadOnlyWorkspace: spec.ReadOnlyWorkspace}
	if spec.HostUsr {
		plan.HostUsr = "/usr"
	}
	for _, dir := range spec.Layers {
		// Relative names fit more layers in the mount's options, need no
		// escaping, and do not show the sandbox where the data directory is.
		rel, err := filepath.Rel(spec.Dir, dir)
		if err != nil {
			return plan, err
		}
		plan.Layers = append(plan.Layers, rel)
	}
	in := func(name string) string { return filepath.Join(spec.Dir, name) }
	return plan, errors.Join(
		os.MkdirAll(spec.Dir, 0o700),
		os.Chmod(spec.Dir, 0o711), // The set-up process works from here.
		m.format.Create(sandbox.Upper(spec.Dir)),
		layer.Remove(sandbox.Work(spec.Dir)), // overlayfs refuses to reuse a volatile mount's work directory.
		m.format.Create(sandbox.Work(spec.Dir)),
		m.format.Mkdir(in(MountPoint), 0o755),
		m.format.Mkdir(in(stateDir), 0o755),
		m.format.Mkdir(in(stateWork), 0o755),
		m.format.Mkdir(in(emptyDir), 0o755),
	)
}

// MountPrivately moves the calling thread to the plan's Dir in a mount
// namespace of its own, and mounts the filesystem there. It needs real root.
func (m *Maker) MountPrivately(plan Plan) error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_FS); err != nil {
		return fmt.Errorf("%w: unshare: %w", ErrNamespaces, err)
	}
	if err := Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	if err := os.Chdir(plan.Dir); err != nil {
		return err
	}
	// Some filesystems cannot be idmapped. Then /usr belongs to nobody, as it
	// does for an ordinary user.
	if plan.HostUsr != "" && mountHostUsr(plan.HostUsr, m.idmap) == nil {
		plan.HostUsr = usrView
	}
	return plan.Mount()
}
