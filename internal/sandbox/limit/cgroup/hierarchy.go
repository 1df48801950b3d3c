package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const delegate = `Start berth with "systemd-run --user --scope -p Delegate=yes berth serve" (as root, without --user), or set Delegate=yes in its unit`

// A hierarchy is this process's cgroup in one mounted tree.
type hierarchy struct {
	dir         string
	unified     bool // v2
	controllers []Controller
	leaf        string // the child cgroup that this process has moved to, if any
}

// locate returns the hierarchies that have the wanted controllers, and notes in missing why the rest have none.
func locate(proc string, wanted []Controller, missing map[Controller]error) (list []*hierarchy) {
	for _, c := range wanted {
		dir, unified := ownDir(proc, c)
		switch i := slices.IndexFunc(list, func(h *hierarchy) bool { return h.dir == dir }); {
		case dir == "":
			missing[c] = errors.New("no cgroup filesystem with that controller is mounted. In a container, mount /sys/fs/cgroup writable")
		case unified && !slices.Contains(strings.Fields(read(dir, "cgroup.controllers")), string(c)):
			missing[c] = fmt.Errorf("berth's cgroup has not been given the %s controller. %s", c, delegate)
		case i >= 0:
			list[i].controllers = append(list[i].controllers, c)
		default:
			list = append(list, &hierarchy{dir: dir, unified: unified, controllers: []Controller{c}})
		}
	}
	return list
}

// ownDir returns the directory of this process's cgroup for c, or "". A
// controller belongs to v2 unless v1 has it; see cgroups(7) and proc_pid_mountinfo(5).
func ownDir(proc string, c Controller) (dir string, unified bool) {
	hasController := func(list string) bool { return slices.Contains(strings.Split(list, ","), string(c)) }
	var own string
	for line := range strings.Lines(read(proc, "cgroup")) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(line, ":")
		if hasController(controllers) || controllers == "" && own == "" {
			own, unified = path, controllers == ""
		}
	}
	for line := range strings.Lines(read(proc, "mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount, fs := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(fs) < 3 {
			continue
		}
		matches := unified && fs[0] == "cgroup2" || !unified && fs[0] == "cgroup" && hasController(fs[2])
		if rel, err := filepath.Rel(mount[3], own); matches && err == nil && filepath.IsLocal(rel) && !strings.HasPrefix(own, "/..") {
			dir = filepath.Join(mount[4], rel) // A later mount covers an earlier.
		}
	}
	return dir, unified
}

// vacate enables a v2 cgroup's controllers for its children. Except at the root, that requires an empty cgroup, so this process moves to a leaf.
func (h *hierarchy) vacate(leaf string) error {
	if read(h.dir, "cgroup.type") == "" { // Only the root has none.
		return h.handDown("+")
	}
	if shared(h.dir) {
		return fmt.Errorf("berth shares its cgroup with other processes. %s", delegate)
	}
	leaf = filepath.Join(h.dir, leaf)
	if err := os.Mkdir(leaf, 0o755); err != nil {
		return err
	}
	h.leaf = leaf
	if err := write(leaf, "cgroup.procs", os.Getpid()); err != nil {
		return err
	}
	if err := h.handDown("+"); err != nil {
		return err
	}
	if slices.Contains(h.controllers, CPU) {
		return write(leaf, "cpu.weight", 1000) // the weight of ten sandboxes, since the server serves them all
	}
	return nil
}

// shared reports whether a v2 cgroup has other processes than this one.
func shared(dir string) bool {
	self := strconv.Itoa(os.Getpid())
	return slices.ContainsFunc(strings.Fields(read(dir, "cgroup.procs")), func(pid string) bool { return pid != self })
}

// reoccupy undoes vacate.
func (h *hierarchy) reoccupy() error {
	if h.leaf == "" {
		return nil
	}
	h.controllers = []Controller{Memory, CPU, Processes} // vacate may have enabled more controllers than ended up in use.
	return errors.Join(h.handDown("-"), write(h.dir, "cgroup.procs", os.Getpid()), remove(h.leaf))
}

func (h *hierarchy) handDown(sign string) error {
	var changes []string
	for _, c := range h.controllers {
		changes = append(changes, sign+string(c))
	}
	return write(h.dir, "cgroup.subtree_control", strings.Join(changes, " "))
}

// read returns "" for a file that is not there.
func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

func write(dir, name string, value any) error {
	return os.WriteFile(filepath.Join(dir, name), fmt.Append(nil, value), 0o644)
}
