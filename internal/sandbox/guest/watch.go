package guest

import (
	"context"
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

const (
	// clockTick is more than the grain of files' times. A write within that of a scan may leave no trace for the next
	// scan, so a change is told only once it has passed: whoever then reads the file sees such a write too.
	clockTick = 20 * time.Millisecond
	// The least pause after a scan, and the longest with and without an alarm. Each grows with the time that a scan takes.
	minPause     = 80 * time.Millisecond
	alarmedPause = 10 * time.Second
	pollPause    = time.Second
)

// watch tells the host how the workspace changes, until the host closes the stream.
//
// Changes are found by comparing scans, and inotify only says when to scan. So renames, lost events and changed ignore
// rules need no code of their own, and all still works when the kernel has no watches left.
func watch(conn *wire.Conn) error {
	if err := conn.SendMessage(wire.Reply{}); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _, _ = conn.Receive() // returns when the host closes the stream
		cancel()
	}()
	alarm := newAlarm()
	defer alarm.close()
	defer context.AfterFunc(ctx, alarm.close)()

	var last *scan
	for ctx.Err() == nil {
		began := time.Now()
		next, err := scanWorkspace(ctx)
		took := time.Since(began)
		if err != nil { // An ignore file may have gone while it was being read.
			sleep(ctx, max(pollPause, 10*took))
			continue
		}
		covered, added := alarm.cover(next.dirs)
		sleep(ctx, clockTick)
		if err := sendChanges(conn, next.since(last)); err != nil {
			return err
		}
		last = next
		sleep(ctx, max(minPause, 4*took))
		switch {
		case !covered:
			sleep(ctx, max(pollPause, 6*took))
		case !added: // Otherwise a directory may have changed between its scan and its watch.
			alarm.wait(max(alarmedPause, 100*took))
			sleep(ctx, clockTick) // An editor's save is several steps.
		}
	}
	return nil
}

func sendChanges(conn *wire.Conn, changes wire.Changes) error {
	if changes.IsEmpty() {
		return nil
	}
	payload, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	if len(changes.Exists) > wire.MaxChanges || len(payload) > wire.MaxChangesSize {
		return sendChanges(conn, wire.Changes{Reset: true})
	}
	return conn.Send(wire.Data, payload)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
