package guest

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// freezeTimeout bounds the wait for processes that are slow to stop, or that keep forking.
const freezeTimeout = 500 * time.Millisecond

// freezing serializes freezes. If two overlapped, ending the first would end both.
var freezing sync.Mutex

// freeze stops every process until the host closes the stream.
func freeze(conn *wire.Conn) error {
	defer stopAll()()
	if err := conn.SendMessage(wire.Reply{}); err != nil {
		return err
	}
	_, _, _ = conn.Receive()
	return nil
}

// stopAll stops every process until resume is called. Parents stop first and
// go on last, or a shell would see its job stop, and background it.
func stopAll() (resume func()) {
	freezing.Lock()
	var stopped []int
	frozen := map[int]bool{0: true, 1: true}
	deadline := time.Now().Add(freezeTimeout)
	for found := true; found && time.Now().Before(deadline); {
		found = false
		for _, p := range listProcesses() {
			if frozen[p.pid] || !frozen[p.parent] {
				continue
			}
			if frozen[p.pid], found = true, true; !p.halted() && syscall.Kill(p.pid, syscall.SIGSTOP) == nil {
				stopped = append(stopped, p.pid)
				awaitStop(p.pid)
			}
		}
	}
	return func() {
		defer freezing.Unlock()
		for _, pid := range slices.Backward(stopped) {
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
	}
}

func (p procStat) halted() bool { return p.state == 'T' || p.state == 't' || p.state == 'Z' }

func awaitStop(pid int) {
	for deadline := time.Now().Add(freezeTimeout / 10); time.Now().Before(deadline); {
		if p, err := statProcess(pid); err != nil || p.halted() {
			return
		}
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 20_000}, nil) // time.Sleep would take a millisecond.
	}
}
