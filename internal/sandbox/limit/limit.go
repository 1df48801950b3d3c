// Package limit enforces sandboxes' limits on memory, CPU, processes and disk.
//
// The CPU limit only throttles. A sandbox that reaches any other limit is stopped, so that no leftover process blocks its next start.
package limit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/limit/cgroup"
	"github.com/berth/berth/internal/storage/fs/space"
)

// megabyte is the unit of the flags.
const megabyte = 1_000_000

// Config configures a [Manager]. A limit of zero is none.
type Config struct {
	cgroup.Limits
	Disk int64 // bytes

	// Dir is a directory that only this server uses. Its inode names the server's cgroups, and its filesystem is the one
	// that sandboxes must not fill.
	Dir string
	// Discard throws away a directory, in a sandbox that is too far over its disk limit.
	Discard func(dir string) error
}

var flags = map[cgroup.Controller]string{cgroup.Memory: "--sandbox-memory", cgroup.CPU: "--sandbox-cpus", cgroup.Processes: "--sandbox-processes"}

// A Manager enforces the limits of one server's sandboxes. It is safe for concurrent use.
type Manager struct {
	cfg     Config
	cgroups *cgroup.Parent
	pinned  atomic.Uint64 // cores that have been given out
}

// Open returns a Manager, which uses cgroups where the host allows. It removes the cgroups left by a killed server on the same directory.
func Open(cfg Config) (*Manager, error) {
	var st syscall.Stat_t
	if err := syscall.Stat(cfg.Dir, &st); err != nil {
		return nil, fmt.Errorf("stat %s: %w", cfg.Dir, err)
	}
	cgroups := cgroup.Open(fmt.Sprintf("berth-%x.%x", st.Dev, st.Ino), cfg.Limits)
	return &Manager{cfg: cfg, cgroups: cgroups}, nil
}

func (m *Manager) disk() space.Disk { return space.Disk(m.cfg.Dir) }

// Close releases the Manager. Its guards must be closed first.
func (m *Manager) Close() error { return m.cgroups.Close() }

// Watched describes the limits that are enforced by polling on this host: one line for each cause, with the remedy.
func (m *Manager) Watched() (lines []string) {
	affected := make(map[string][]string) // flags, by reason
	for _, c := range m.cfg.Controllers() {
		if err := m.cgroups.Unenforced[c]; err != nil {
			affected[err.Error()] = append(affected[err.Error()], flags[c])
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(affected)) {
		lines = append(lines, strings.Join(affected[reason], ", ")+" will be held by watching, and not by the kernel: "+reason)
	}
	return lines
}

func (g *Guard) errMemory() error {
	setting := flags[cgroup.Memory]
	if g.limits.Memory != g.manager.cfg.Memory {
		setting = "its own resources"
	}
	return fault.Failed.New("memory_limit", "The sandbox reached its memory limit of %d MB (%s), and was stopped.", g.limits.Memory/megabyte, setting)
}

func (m *Manager) errProcesses() error {
	return fault.Failed.New("process_limit", "The sandbox reached its limit of %d processes and threads (%s), and was stopped.", m.cfg.Processes, flags[cgroup.Processes])
}

func (m *Manager) errDisk(sequel string) error {
	return fault.Failed.New("disk_limit", "The sandbox went over its disk limit of %d MB (--sandbox-disk)%s", m.cfg.Disk/megabyte, sequel)
}
