package du

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// AddDeleted counts the files that have no name left, but that a process or
// its descendants keep open. For root, it counts those that they keep mapped too.
func (t *Tally) AddDeleted(pid int) {
	for _, pid := range family(pid) {
		dir := fmt.Sprint("/proc/", pid)
		open, _ := os.ReadDir(dir + "/fd") // It may have ended.
		for _, fd := range open {
			t.addIfDeleted(dir + "/fd/" + fd.Name())
		}
		maps, _ := os.ReadFile(dir + "/maps")
		for line := range strings.Lines(string(maps)) {
			if !strings.HasSuffix(line, " (deleted)\n") {
				continue
			}
			var from, to uint64
			if _, err := fmt.Sscanf(line, "%x-%x", &from, &to); err == nil {
				t.addIfDeleted(fmt.Sprintf("%s/map_files/%x-%x", dir, from, to))
			}
		}
	}
}

func (t *Tally) addIfDeleted(link string) {
	var st unix.Stat_t
	if unix.Stat(link, &st) != nil || st.Nlink != 0 || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return
	}
	var fs unix.Statfs_t
	if unix.Statfs(link, &fs) == nil && fs.Type != unix.TMPFS_MAGIC { // That is memory.
		t.add(&st)
	}
}

// family returns a process with its descendants.
func family(root int) []int {
	children := make(map[int][]int)
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The parent comes after the name and the state; see proc_pid_stat(5).
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && pid != root {
			parent, _ := strconv.Atoi(string(fields[1]))
			children[parent] = append(children[parent], pid)
		}
	}
	list := []int{root}
	for i := 0; i < len(list); i++ {
		list = append(list, children[list[i]]...)
	}
	return list
}
