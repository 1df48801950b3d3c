package guest

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxWatches bounds a sandbox's share of inotify's watches, which the host's kernel counts by user.
const maxWatches = 1024

const watchMask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_MOVE |
	unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK

// An alarm says that something has happened in some directories, but not what. Only close may overlap its other methods.
type alarm struct {
	inotify *os.File // nil if the kernel has no instance left
	watches map[int]bool
}

func newAlarm() *alarm {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return new(alarm)
	}
	return &alarm{inotify: os.NewFile(uintptr(fd), "inotify")}
}

// cover watches dirs, and no others. It reports whether it watches them all, and whether any watch is new.
func (a *alarm) cover(dirs []string) (covered, added bool) {
	raw, err := a.inotify.SyscallConn()
	if err != nil {
		return false, false
	}
	_ = raw.Control(func(fd uintptr) { // It fails once the alarm is closed, which covers nothing.
		watches := make(map[int]bool)
		covered = len(dirs) <= maxWatches
		for i := 0; covered && i < len(dirs); i++ {
			watch, err := unix.InotifyAddWatch(int(fd), dirs[i], watchMask)
			if covered = err == nil; covered {
				watches[watch], added = true, added || !a.watches[watch]
			}
		}
		for watch := range a.watches {
			if !watches[watch] {
				_, _ = unix.InotifyRmWatch(int(fd), uint32(watch)) // It may have gone with its directory.
			}
		}
		a.watches = watches
	})
	return covered, added
}

// wait returns once something has happened since the last wait, the time is up, or the alarm is closed.
func (a *alarm) wait(limit time.Duration) {
	raw, err := a.inotify.SyscallConn()
	if err != nil {
		return
	}
	_ = a.inotify.SetReadDeadline(time.Now().Add(limit))
	events := make([]byte, 16<<10)
	_ = raw.Read(func(fd uintptr) (rang bool) {
		for range 64 { // enough to empty a full queue, but no endless chase of a busy writer
			if n, _ := unix.Read(int(fd), events); n <= 0 {
				break
			}
			rang = true
		}
		return rang
	})
}

func (a *alarm) close() { _ = a.inotify.Close() }
