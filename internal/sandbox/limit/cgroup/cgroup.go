// Package cgroup limits the memory, CPU and process count of process trees, with cgroups v2, v1 or a mix of the two.
//
// Every group is a child of the cgroup that this process was started in, so that cgroup's limits apply too.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Controller is the part of the kernel that enforces one limit.
type Controller string

// The controllers, by the kernel's names.
const (
	Memory    Controller = "memory"
	CPU       Controller = "cpu"
	Processes Controller = "pids"
)

// Limits are those of a group. Zero is no limit.
type Limits struct {
	Memory    int64 // bytes, with no swap on top
	CPUs      float64
	Processes int // and threads
}

// Controllers returns the controllers that the limits need.
func (l Limits) Controllers() []Controller {
	set := map[Controller]bool{Memory: l.Memory > 0, CPU: l.CPUs > 0, Processes: l.Processes > 0}
	return slices.DeleteFunc([]Controller{Memory, CPU, Processes}, func(c Controller) bool { return !set[c] })
}

// A Parent makes groups. It is safe for concurrent use.
type Parent struct {
	// Unenforced gives the reason, and the remedy, for each limit that groups will lack.
	Unenforced map[Controller]error

	prefix      string
	limits      Limits
	hierarchies []*hierarchy
}

// Open finds out which limits this process can enforce. It removes groups left by an earlier Parent of the same name, so
// two open Parents must not share a name.
func Open(name string, limits Limits) *Parent { return open("/proc/self", name, limits) }

func open(proc, name string, limits Limits) *Parent {
	p := &Parent{Unenforced: make(map[Controller]error), prefix: name + "-", limits: limits}
	for _, h := range locate(proc, limits.Controllers(), p.Unenforced) {
		err := p.prepare(h)
		h.controllers = slices.DeleteFunc(h.controllers, func(c Controller) bool {
			if err != nil {
				p.Unenforced[c] = err
			} else if err := p.probe(h, c); err != nil {
				p.Unenforced[c] = err
			}
			return p.Unenforced[c] != nil
		})
		if len(h.controllers) > 0 {
			p.hierarchies = append(p.hierarchies, h)
		} else {
			_ = h.reoccupy() // The leaf cgroup, if one was made, is not needed.
		}
	}
	return p
}

// prepare makes h ready for groups.
func (p *Parent) prepare(h *hierarchy) error {
	members, remedy := "tasks", "Run berth as root, with /sys/fs/cgroup writable"
	if h.unified {
		members, remedy = "cgroup.procs", delegate
	}
	if unix.Access(h.dir, unix.W_OK) != nil || unix.Access(filepath.Join(h.dir, members), unix.W_OK) != nil {
		return fmt.Errorf("this user may not make cgroups. %s", remedy)
	}
	entries, _ := os.ReadDir(h.dir) // The probe fails too, and says why.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), p.prefix) {
			_ = remove(filepath.Join(h.dir, entry.Name())) // A leftover group is harmless.
		}
	}
	if h.unified {
		return h.vacate(p.prefix + "server")
	}
	return nil
}

// probe tests a controller, since a kernel may have it without support for setting limits.
func (p *Parent) probe(h *hierarchy, c Controller) error {
	dir := filepath.Join(h.dir, p.newName())
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	defer remove(dir) //nolint:errcheck // The next start sweeps it.
	return p.limits.apply(dir, c, h.unified)
}

// Close puts this process's own cgroup back as it was. The groups must have been removed.
func (p *Parent) Close() (err error) {
	for _, h := range p.hierarchies {
		err = errors.Join(err, h.reoccupy())
	}
	return err
}
