package guest

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
)

// markVariable names the family of a process whose parent has gone, and which has left its session, as a daemon does.
const markVariable = "BERTH_FAMILY"

// A family is the session that a leader began, the processes that have its mark, and all descendants of those: CLIs
// run commands in sessions of their own. No process can get the leader's id while one is left in its session.
type family struct {
	leader int
	mark   string // an entry of the environment, or ""
}

// walk calls visit once for each member, and reports whether there is any.
func (f family) walk(visit func(procStat)) bool {
	members := make(map[int]bool)
	for found := true; found; {
		found = false
		for _, p := range listProcesses() {
			if !members[p.pid] && (p.session == f.leader || members[p.parent] || f.marks(p.pid)) {
				visit(p)
				members[p.pid], found = true, true
			}
		}
	}
	return len(members) > 0
}

func (f family) marks(pid int) bool {
	if f.mark == "" {
		return false
	}
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return bytes.Contains(env, []byte(f.mark+"\x00"))
}

// kill stops each member as it is found, so that none forks or is orphaned out of sight, and then kills them all.
func (f family) kill() {
	var victims []int
	f.walk(func(p procStat) {
		_ = syscall.Kill(p.pid, syscall.SIGSTOP)
		victims = append(victims, p.pid)
	})
	_ = syscall.Kill(-f.leader, syscall.SIGKILL)
	for _, pid := range victims {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// end asks those that outlive the leader to exit, and kills them after grace. If the leader's group has been
// signalled, that is not asked again, since a second signal makes many programs cut their shutdown short.
func (f family) end(grace time.Duration, signalled bool) {
	f.walk(func(p procStat) {
		if !signalled || p.group != f.leader {
			_ = syscall.Kill(p.pid, syscall.SIGTERM)
		}
	})
	if !f.goneWithin(grace) {
		f.kill()
		f.goneWithin(grace) // so that their ports are free
	}
}

func (f family) goneWithin(limit time.Duration) bool {
	for deadline := time.Now().Add(limit); f.walk(func(procStat) {}); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

type procStat struct {
	pid, parent, group, session int
	state                       rune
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
	_, err = fmt.Sscanf(afterName, " %c %d %d %d", &p.state, &p.parent, &p.group, &p.session)
	return p, err
}
