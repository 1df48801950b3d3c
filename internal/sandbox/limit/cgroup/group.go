package cgroup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	cpuPeriod    = 100_000 // microseconds
	maxCPUs      = 1 << 16
	maxProcesses = 1 << 22 // The kernel refuses more.

	// removeTimeout is how long killed processes have to leave a group.
	removeTimeout = 2 * time.Second
)

// A Group holds one process and its descendants. It is safe for concurrent use.
type Group struct {
	name        string
	hierarchies []*hierarchy
}

func (p *Parent) newName() string { return p.prefix + strings.ToLower(rand.Text()[:10]) }

// New makes an empty group, with those of the limits that it [Group.Enforces]. They must include all that the Parent was opened with.
func (p *Parent) New(limits Limits) (*Group, error) {
	g := &Group{name: p.newName(), hierarchies: p.hierarchies}
	for _, h := range g.hierarchies {
		err := os.Mkdir(g.dir(h), 0o755)
		for _, c := range h.controllers {
			if err == nil {
				err = limits.apply(g.dir(h), c, h.unified)
			}
		}
		if err != nil {
			return nil, errors.Join(err, g.Remove())
		}
	}
	return g, nil
}

func (g *Group) dir(h *hierarchy) string { return filepath.Join(h.dir, g.name) }

// apply sets one controller's limit on the cgroup at dir.
func (l Limits) apply(dir string, c Controller, unified bool) error {
	quota := max(1000, int64(min(l.CPUs, maxCPUs)*cpuPeriod))
	switch {
	case c == Processes:
		return write(dir, "pids.max", min(l.Processes, maxProcesses))
	case c == CPU && unified:
		return write(dir, "cpu.max", fmt.Sprint(quota, cpuPeriod))
	case c == CPU:
		if err := write(dir, "cpu.cfs_quota_us", quota); !errors.Is(err, syscall.EINVAL) {
			return err
		}
		return nil // An ancestor has a lower quota, which applies instead.
	case unified:
		_ = write(dir, "memory.swap.max", 0) // Not every kernel counts swap.
		return write(dir, "memory.max", l.Memory)
	}
	err := write(dir, "memory.limit_in_bytes", l.Memory)
	if write(dir, "memory.memsw.limit_in_bytes", l.Memory) != nil {
		_ = write(dir, "memory.swappiness", 0) // the next best
	}
	// A group that inherited oom_kill_disable would hang at its limit.
	return errors.Join(err, write(dir, "memory.oom_control", 0))
}

// Start starts cmd in the group. The calling goroutine must be locked to a thread that ends with it, and that is not the main one.
//
// The process is created inside the group. Moving it there afterwards would leave it briefly unlimited, and wait some milliseconds for
// an RCU grace period.
func (g *Group) Start(cmd *exec.Cmd) error {
	for _, h := range g.hierarchies {
		if !h.unified {
			// A thread that moves itself avoids that wait.
			if err := write(g.dir(h), "tasks", 0); err != nil {
				return err
			}
			defer write(h.dir, "tasks", 0) //nolint:errcheck // The thread's end takes it out too.
			continue
		}
		dir, err := os.Open(g.dir(h))
		if err != nil {
			return err
		}
		defer dir.Close()
		if cmd.SysProcAttr == nil {
			cmd.SysProcAttr = new(syscall.SysProcAttr)
		}
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(dir.Fd())
	}
	return cmd.Start()
}

// Hit reports whether the kernel has ever killed one of the group's processes
// for lack of [Memory], or refused it more [Processes].
func (g *Group) Hit(c Controller) bool {
	h := g.with(c)
	if h == nil || c == CPU {
		return false
	}
	file, counter := "pids.events", "max "
	if c == Memory {
		if file, counter = "memory.oom_control", "oom_kill "; h.unified {
			file = "memory.events"
		}
	}
	for line := range strings.Lines(read(g.dir(h), file)) {
		if count, ok := strings.CutPrefix(line, counter); ok {
			return strings.TrimSpace(count) != "0"
		}
	}
	return false
}

// Yield gives the group the least share of a busy CPU, until restore is called.
func (g *Group) Yield() (restore func()) {
	h := g.with(CPU)
	if h == nil {
		return func() {}
	}
	file, least, usual := "cpu.shares", 2, 1024
	if h.unified {
		file, least, usual = "cpu.weight", 1, 100
	}
	// From Linux 5.15 a group can be marked idle, so that other groups preempt it at once.
	if _, err := os.Stat(filepath.Join(g.dir(h), "cpu.idle")); err == nil {
		file, least, usual = "cpu.idle", 1, 0
	}
	// These fail only once the group is gone.
	_ = write(g.dir(h), file, least)
	return func() { _ = write(g.dir(h), file, usual) }
}

// Enforces reports whether the group has a controller.
func (g *Group) Enforces(c Controller) bool { return g.with(c) != nil }

func (g *Group) with(c Controller) *hierarchy {
	for _, h := range g.hierarchies {
		if slices.Contains(h.controllers, c) {
			return h
		}
	}
	return nil
}

// Remove deletes a group whose processes have ended, or been killed.
func (g *Group) Remove() (err error) {
	for _, h := range g.hierarchies {
		err = errors.Join(err, remove(g.dir(h)))
	}
	return err
}

func remove(dir string) error {
	for deadline := time.Now().Add(removeTimeout); ; time.Sleep(time.Millisecond) {
		switch err := syscall.Rmdir(dir); {
		case err == nil || errors.Is(err, fs.ErrNotExist):
			return nil
		case !errors.Is(err, syscall.EBUSY) || time.Now().After(deadline):
			return &fs.PathError{Op: "rmdir", Path: dir, Err: err}
		}
	}
}
