package ps

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Memory returns the bytes that the kernel could not reclaim from the processes: anonymous pages (swapped or not), page
// tables and in-memory files. Shared memory counts once.
func (t *Tree) Memory() (bytes int64) {
	pids, parents := family(t.root)
	files := t.newFiles()
	var sharers []string
	for _, pid := range pids {
		if sameMemory(pid, parents[pid]) {
			continue
		}
		dir, status := liveThread(fmt.Sprint("/proc/", pid))
		files.addOpen(dir)
		rollup := read(dir, "smaps_rollup")
		if rollup == "" { // The process has exited, or runs an unreadable executable, which hides its smaps.
			bytes += kilobytes(read(dir, "status"), "RssAnon", "RssShmem", "VmSwap", "VmPTE")
			continue
		}
		if bytes += kilobytes(rollup, "Pss_Anon", "SwapPss") + kilobytes(status, "VmPTE"); field(rollup, "Pss_Shmem") > 0 {
			sharers = append(sharers, dir)
		}
	}
	for _, dir := range sharers {
		bytes += files.mappedBesides(dir)
	}
	return bytes + files.bytes
}

// sameMemory reports whether a process still shares its parent's address space, as after vfork.
func sameMemory(pid, parent int) bool {
	const kcmpVM = 1
	order, _, errno := unix.Syscall(unix.SYS_KCMP, uintptr(pid), uintptr(parent), kcmpVM)
	return errno == 0 && order == 0
}

// files sums the sizes of in-memory files.
type files struct {
	bytes  int64
	memfds map[uint64]bool // by inode
}

// newFiles returns a sum that starts with the tree's own tmpfs mounts.
func (t *Tree) newFiles() *files {
	f := &files{memfds: make(map[uint64]bool)}
	for _, path := range t.tmpfs {
		var fs unix.Statfs_t
		if unix.Statfs(path, &fs) == nil && fs.Type == unix.TMPFS_MAGIC {
			f.bytes += int64(fs.Blocks-fs.Bfree) * fs.Bsize
		}
	}
	return f
}

// addOpen counts the files of memfd_create(2) that a process has open.
func (f *files) addOpen(dir string) {
	for _, fd := range numbered(dir + "/fd") {
		link := fmt.Sprint(dir, "/fd/", fd)
		var st unix.Stat_t
		if target, _ := os.Readlink(link); strings.HasPrefix(target, "/memfd:") && unix.Stat(link, &st) == nil && !f.memfds[st.Ino] {
			f.memfds[st.Ino] = true
			f.bytes += st.Blocks * 512
		}
	}
}

// mappedBesides returns a process's share of the shared mappings that f has not counted as files; see proc_pid_smaps(5).
func (f *files) mappedBesides(dir string) (bytes int64) {
	var counts bool
	for line := range strings.Lines(read(dir, "smaps")) {
		if counts && strings.HasPrefix(line, "Pss:") {
			bytes += kilobytes("\n"+line, "Pss")
		}
		if first, _, _ := strings.Cut(line, " "); strings.HasSuffix(first, ":") {
			continue
		}
		var inode uint64
		var skip, path string
		_, _ = fmt.Sscan(line, &skip, &skip, &skip, &skip, &inode, &path)
		counts = path == "/dev/zero" || strings.HasPrefix(path, "[anon_shmem:") || strings.HasPrefix(path, "/SYSV") ||
			strings.HasPrefix(path, "/memfd:") && !f.memfds[inode]
	}
	return bytes
}

// tmpfsOf returns a path to each tmpfs that a process sees, by its device; see proc_pid_mountinfo(5).
func tmpfsOf(dir string) map[string]string {
	paths := make(map[string]string)
	for line := range strings.Lines(read(dir, "mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		if mount := strings.Fields(before); len(mount) > 4 && strings.HasPrefix(after, "tmpfs ") && paths[mount[2]] == "" {
			paths[mount[2]] = dir + "/root" + mount[4]
		}
	}
	return paths
}
