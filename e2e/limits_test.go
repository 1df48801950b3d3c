package e2e

import (
	"fmt"
	"sync"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// Every load here is bounded, so a limit that fails does the host no harm.
func TestLimits(t *testing.T) {
	s := newBinary(t, "--sandbox-memory=400", "--sandbox-processes=200", "--sandbox-disk=100", "--sandbox-cpus=0.5", "--turn-output=1")
	greedy, neighbour := s.chat(t, berth.ChatOptions{CLI: berth.Codex}), s.chat(t, berth.ChatOptions{CLI: berth.Codex})
	say(t, greedy, "SHELL echo kept > file")

	// limit runs a test beside a turn of the neighbour's. Both chats must come out of it whole.
	limit := func(flag string, test func(t *testing.T)) {
		t.Run(flag, func(t *testing.T) {
			var beside sync.WaitGroup
			defer beside.Wait()
			beside.Go(func() { t.Run("neighbour", func(t *testing.T) { say(t, neighbour, "SLOW 10") }) })
			test(t)
			tb.Equal(t, "health", s.request(t, "GET", "/healthz", "").status, 200)
			tb.Contains(t, "the next turn", say(t, greedy, "SHELL cat file").Text(), "kept")
		})
	}
	limit("sandbox-processes", func(t *testing.T) {
		marker := tb.Marker()
		try(t, greedy, "SHELL for i in $(seq 300); do setsid sleep "+marker+" & done").failed(t, "process_limit", "200", "--sandbox-processes")
		tb.Equal(t, "processes left", tb.Sleepers(marker), 0)
	})
	limit("sandbox-memory", func(t *testing.T) {
		const hog = "dd if=/dev/zero bs=600M count=1 iflag=fullblock | sleep 5"
		try(t, greedy, "SHELL "+hog).failed(t, "memory_limit", "400 MB", "--sandbox-memory")
		build := s.request(t, "POST", "/v1/builds", marshal(object{"steps": []object{{"cmd": "sh", "args": []string{"-c", hog}}}}))
		tb.Contains(t, "a build", build.body, "step_failed", "--sandbox-memory")
	})
	limit("sandbox-disk", func(t *testing.T) {
		const fill = "SHELL fallocate -l 150M "
		over := try(t, greedy, fill+"big")
		over.failed(t, "disk_limit", "100 MB", "--sandbox-disk", "Delete files")
		tb.Equal(t, "its checkpoint", over.SnapshotID, "")
		try(t, greedy, "TEXT").failed(t, "disk_limit", "Delete files")
		say(t, greedy, "SHELL rm big")

		try(t, greedy, "SHELL exec 3> hidden; rm hidden; fallocate -l 150M /dev/fd/3; sleep 60").failed(t, "disk_limit", "was stopped")
	})
	limit("sandbox-cpus", func(t *testing.T) {
		var wall, user, system float64
		times := shell(t, greedy, `TIMEFORMAT='%R %U %S'; time { for i in 1 2; do timeout 2 sh -c 'while :; do :; done' & done; wait; }`)
		tb.Must(fmt.Sscan(times, &wall, &user, &system))(t)
		if cores := (user + system) / wall; cores > 0.6 {
			t.Errorf("the sandbox had %.2f cores, want at most 0.5", cores)
		}
	})
	limit("turn-output", func(t *testing.T) {
		result := try(t, greedy, "FAST 20000")
		result.failed(t, "output_limit", "1 MB", "--turn-output")
		if n := len(tb.Of[event.TextDelta](result.Events)); n == 0 || n >= 20000 {
			t.Errorf("%d deltas were kept, want those within the limit", n)
		}
	})
}
