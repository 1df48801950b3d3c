// Package limit holds sandboxes to their memory, CPU, processes and disk.
//
// CPU only throttles. A sandbox that runs into any other limit is stopped, so
// that nothing which it has left running is in the way of its next start.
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

// Config is what a keeper needs. A limit of zero is none.
type Config struct {
	cgroup.Limits
	Disk int64 // bytes

	// Dir is a directory that the server has to itself. It tells its cgroups from another's,
	// and its filesystem is the one that sandboxes must not fill.
	Dir string
	// Discard throws away a directory, in a sandbox that is too far over its disk limit.
	Discard func(dir string) error
}

var flags = map[cgroup.Controller]string{cgroup.Memory: "--sandbox-memory", cgroup.CPU: "--sandbox-cpus", cgroup.Processes: "--sandbox-processes"}

// A Keeper has the limits of one server's sandboxes. It is safe for concurrent use.
type Keeper struct {
	cfg     Config
	cgroups *cgroup.Parent
	watched cgroup.Limits // those that the cgroups lack
	pinned  atomic.Uint64 // cores that have been given out
}

// Open returns a keeper, which uses cgroups where this host allows that. It clears
// away what a killed server on the same directory has left.
func Open(cfg Config) (*Keeper, error) {
	var st syscall.Stat_t
	if err := syscall.Stat(cfg.Dir, &st); err != nil {
		return nil, fmt.Errorf("stat %s: %w", cfg.Dir, err)
	}
	cgroups := cgroup.Open(fmt.Sprintf("berth-%x.%x", st.Dev, st.Ino), cfg.Limits)
	return &Keeper{cfg: cfg, cgroups: cgroups, watched: watched(cfg.Limits, cgroups.Unenforced)}, nil
}

func (k *Keeper) disk() space.Disk { return space.Disk(k.cfg.Dir) }

// Close releases a keeper whose guards are closed.
func (k *Keeper) Close() error { return k.cgroups.Close() }

// Watched names the limits that berth must hold by itself on this host: a line for each reason, with the remedy.
func (k *Keeper) Watched() (lines []string) {
	affected := make(map[string][]string) // flags, by reason
	for _, c := range k.cfg.Controllers() {
		if err := k.cgroups.Unenforced[c]; err != nil {
			affected[err.Error()] = append(affected[err.Error()], flags[c])
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(affected)) {
		lines = append(lines, strings.Join(affected[reason], ", ")+" will be held by watching, and not by the kernel: "+reason)
	}
	return lines
}

func (k *Keeper) errMemory() error {
	return fault.Failed.New("memory_limit", "The sandbox reached its memory limit of %d MB (%s), and was stopped.", k.cfg.Memory/megabyte, flags[cgroup.Memory])
}

func (k *Keeper) errProcesses() error {
	return fault.Failed.New("process_limit", "The sandbox reached its limit of %d processes and threads (%s), and was stopped.", k.cfg.Processes, flags[cgroup.Processes])
}

func (k *Keeper) errDisk(sequel string) error {
	return fault.Failed.New("disk_limit", "The sandbox went over its disk limit of %d MB (--sandbox-disk)%s", k.cfg.Disk/megabyte, sequel)
}
