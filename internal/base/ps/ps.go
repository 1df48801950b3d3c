// Package ps measures the processes of a sandbox from outside, through /proc.
//
// Any of them may end at any moment, so what cannot be read counts as nothing.
package ps

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of times in /proc; see USER_HZ in time(7).
const tick = 10 * time.Millisecond

// A Tree is all the processes of one pid namespace, identified by its init process. It is safe for concurrent use.
type Tree struct {
	root int
	proc string // the namespace's own /proc, so a scan costs no more on a busy host
	// tmpfs maps the device of each tmpfs that is private to the namespace to a path on it.
	tmpfs map[string]string
}

// NewTree returns the tree of a process that has mounted its own /proc, once all its filesystems are mounted.
func NewTree(root int) *Tree {
	t := &Tree{root: root, proc: fmt.Sprint("/proc/", root, "/root/proc"), tmpfs: make(map[string]string)}
	hosts := tmpfsOf("/proc/self")
	for _, dir := range t.dirs() {
		for device, path := range tmpfsOf(dir) {
			if hosts[device] == "" && t.tmpfs[device] == "" {
				t.tmpfs[device] = path
			}
		}
	}
	return t
}

// dirs returns the directory of each process.
func (t *Tree) dirs() (dirs []string) {
	for _, pid := range numbered(t.proc) {
		dirs = append(dirs, fmt.Sprint(t.proc, "/", pid))
	}
	return dirs
}

// Estimate returns the number of processes and threads, and a cheap upper bound on [Tree.Memory].
func (t *Tree) Estimate() (tasks int, memoryAtMost int64) {
	files := t.newFiles()
	for _, dir := range t.dirs() {
		dir, status := liveThread(dir)
		tasks += int(field(status, "Threads"))
		memoryAtMost += kilobytes(status, "RssAnon", "RssShmem", "VmSwap", "VmPTE")
		files.addOpen(dir)
	}
	return tasks, memoryAtMost + files.bytes
}

// CPU returns the CPU time of the processes, including that of the children they have reaped.
func (t *Tree) CPU() (total time.Duration) {
	for _, dir := range t.dirs() {
		if fields := stat(dir); len(fields) > 14 {
			for _, text := range fields[11:15] { // utime, stime, cutime and cstime
				n, _ := strconv.ParseInt(text, 10, 64)
				total += time.Duration(n) * tick
			}
		}
	}
	return total
}

// Family returns a process with its descendants, each after its parent.
func Family(root int) []int {
	list, _ := family(root)
	return list
}

func family(root int) (list []int, parents map[int]int) {
	parents, children := make(map[int]int), make(map[int][]int)
	for _, pid := range numbered("/proc") {
		if fields := stat(fmt.Sprint("/proc/", pid)); len(fields) > 1 && pid != root {
			parents[pid], _ = strconv.Atoi(fields[1])
			children[parents[pid]] = append(children[parents[pid]], pid)
		}
	}
	list = []int{root}
	for i := 0; i < len(list); i++ {
		list = append(list, children[list[i]]...)
	}
	return list, parents
}

// liveThread returns a process's /proc directory and status, or another thread's if the main thread has exited and so reports no memory.
func liveThread(dir string) (_, status string) {
	if status = read(dir, "status"); !strings.Contains(status, "\nRssAnon:") && field(status, "Threads") > 1 {
		if threads := numbered(dir + "/task"); len(threads) > 0 {
			dir = fmt.Sprint(dir, "/task/", threads[len(threads)-1])
			status = read(dir, "status")
		}
	}
	return dir, status
}

// numbered returns the entries of a directory that are numbers.
func numbered(dir string) (list []int) {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(0)
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			list = append(list, n)
		}
	}
	return list
}

// stat returns the fields that follow a process's name; see proc_pid_stat(5).
func stat(dir string) []string {
	text := read(dir, "stat")
	return strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
}

func read(dir, name string) string {
	text, _ := os.ReadFile(dir + "/" + name)
	return string(text)
}

// field returns the number in a line such as "RssAnon: 12 kB". It cannot match the first line of text.
func field(text, name string) int64 {
	_, text, _ = strings.Cut(text, "\n"+name+":")
	text, _, _ = strings.Cut(text, "\n")
	n, _ := strconv.ParseInt(strings.Trim(text, " \tkB"), 10, 64)
	return n
}

// kilobytes sums fields that are given in kB, and returns bytes.
func kilobytes(text string, names ...string) (bytes int64) {
	for _, name := range names {
		bytes += field(text, name) << 10
	}
	return bytes
}
