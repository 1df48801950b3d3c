package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/testbed"
)

// sandboxMemory counts what berth adds to each of some live Codex chats: its
// guest's proportional set size, and its share of the growth of the server's
// resident memory. The kernel's own, for namespaces and mounts, is not counted.
func sandboxMemory(ctx context.Context, r *rig) ([]row, error) {
	const count = 20
	// What the server sets up once is not a sandbox's.
	first, err := codexChat(ctx, r)
	if err == nil {
		err = first.Delete(ctx)
	}
	settle()
	before, err2 := r.memory("VmRSS")
	for i := 0; i < count && err == nil; i++ {
		_, err = codexChat(ctx, r)
	}
	settle()
	after, err3 := r.memory("VmRSS")
	if err := errors.Join(err, err2, err3); err != nil {
		return nil, err
	}
	guests := r.guests()
	if len(guests) != count {
		return nil, fmt.Errorf("the server has %d guests for %d chats", len(guests), count)
	}
	var guest float64
	for _, dir := range guests {
		size, err := megabytes(dir+"/smaps_rollup", "Pss")
		if err != nil {
			return nil, err
		}
		guest += size / count
	}
	server := max(0, after-before) / count
	work := fmt.Sprintf("memory of a live sandbox beyond its CLI, over %d (guest's PSS %.1f MB, server's growth %.1f MB)", count, guest, server)
	return []row{withinLimit(work, guest+server, 10)}, nil
}

// guests returns the directories in /proc of the server's children: the first process of each sandbox.
func (r *rig) guests() (dirs []string) {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range all {
		if parent, err := procNumber(dir+"/status", "PPid"); err == nil && int(parent) == r.server.Process.Pid {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// memory returns a field of the server's status, in megabytes.
func (r *rig) memory(field string) (float64, error) {
	return megabytes(fmt.Sprint("/proc/", r.server.Process.Pid, "/status"), field)
}

// forgetPeak makes the server's VmHWM start again from its present size.
func (r *rig) forgetPeak() error {
	return os.WriteFile(fmt.Sprint("/proc/", r.server.Process.Pid, "/clear_refs"), []byte("5"), 0)
}

func megabytes(path, field string) (float64, error) {
	kilobytes, err := procNumber(path, field)
	return kilobytes * 1024 / 1e6, err
}

func procNumber(path, field string) (float64, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(content)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == field+":" {
			return strconv.ParseFloat(words[1], 64)
		}
	}
	return 0, fmt.Errorf("%s has no %s", path, field)
}

// anonymousMemory adds up what the sandboxes' processes do not share: their anonymous memory.
func (r *rig) anonymousMemory() (total float64, _ error) {
	for _, pid := range testbed.Family(r.server.Process.Pid)[1:] {
		size, err := megabytes(fmt.Sprintf("/proc/%d/smaps_rollup", pid), "Pss_Anon")
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}
