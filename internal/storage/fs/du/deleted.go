package du

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/base/ps"
)

// AddDeleted counts the deleted files that a process or its descendants keep open. When run as root, it also counts those that they keep mapped.
func (t *Tally) AddDeleted(pid int) {
	for _, pid := range ps.Family(pid) {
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
	if unix.Statfs(link, &fs) == nil && fs.Type != unix.TMPFS_MAGIC { // tmpfs files count as memory, not disk.
		t.add(&st)
	}
}
