package guest

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// killTree kills the session that leader began, and all descendants of its
// members: CLIs run commands in sessions of their own. Each is stopped as it
// is found, so that none forks or is orphaned out of sight.
func killTree(leader int) {
	victims := make(map[int]bool)
	for found := true; found; {
		found = false
		for _, p := range listProcesses() {
			if !victims[p.pid] && (p.session == leader || victims[p.parent]) {
				_ = syscall.Kill(p.pid, syscall.SIGSTOP)
				victims[p.pid], found = true, true
			}
		}
	}
	_ = syscall.Kill(-leader, syscall.SIGKILL)
	for pid := range victims {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

type procStat struct {
	pid, parent, session int
	state                rune
}

func listProcesses() []procStat {
	entries, _ := os.ReadDir("/proc")
	var list []procStat
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, err := statProcess(pid); err == nil {
				list = append(list, p)
			}
		}
	}
	return list
}

// statProcess parses /proc/PID/stat; see proc_pid_stat(5).
func statProcess(pid int) (procStat, error) {
	p := procStat{pid: pid}
	b, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return p, err
	}
	afterName := string(b[bytes.LastIndexByte(b, ')')+1:])
	_, err = fmt.Sscanf(afterName, " %c %d %d %d", &p.state, &p.parent, new(int), &p.session)
	return p, err
}
