package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// moveToSmallDisk restarts a server with its data directory on a filesystem of 400 MB. Only its layers stay behind.
func (s *server) moveToSmallDisk(t *testing.T) tb.Disk {
	return s.moveTo(t, tb.NewDisk(t, "size=400m,nr_inodes=20000"))
}

func (s *server) moveTo(t *testing.T, disk tb.Disk) tb.Disk {
	tb.Check(t, s.stop())
	const move = `mkdir "$1"/data; cd "$0"; cp -a $(ls | grep -vx layers) "$1"/data
		for l in layers/*; do mkdir -p "$1/data/$l"; mount --bind $l "$1/data/$l"; done; chown --reference=. "$1"/data "$1"/data/layers`
	args := append(slices.Clone(disk.Enter), "sh", "-ec", move, s.dir, disk.Dir)
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s.wrapper = slices.Clone(disk.Enter)
	if s.user != nil {
		s.user, s.wrapper = nil, append(s.wrapper, "--setuid=65534", "--setgid=65534")
	}
	s.args = append(s.args, "--data-dir="+disk.Dir+"/data")
	s.start(t)
	t.Cleanup(func() { tb.Check(t, s.stop()) })
	return disk
}

// awaitNotice waits until a chat has been told something, n times.
func awaitNotice(t *testing.T, s *server, chat *berth.Chat, text string, n int) {
	t.Helper()
	tb.Eventually(t, "the chat is told: "+text, func() bool {
		return strings.Count(s.request(t, "GET", "/v1/chats/"+chat.ID+"/events", "").body, text) >= n
	})
}

// background starts a script that outlasts its request.
func background(t *testing.T, chat *berth.Chat, script string) {
	t.Helper()
	// The request itself fails if the sandbox is stopped first.
	_, _ = chat.Exec(t.Context(), berth.Command{Cmd: "sh", Args: []string{"-c", `setsid sh -c "$0" >/dev/null 2>&1 &`, script}}, berth.Stdio{})
}

const (
	eatDisk = "while :; do cat /dev/zero >> eaten; sleep .2; done"
	filling = "this sandbox was filling it"
)

func TestASandboxThatFillsTheDiskIsStopped(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *server{
		"this user":        func(t *testing.T) *server { return newBinary(t, onSQLite) },
		"an ordinary user": func(t *testing.T) *server { needRoot(t); return ordinaryUsersServer(t) },
		"runsc": func(t *testing.T) *server {
			tb.NeedOCI(t, "runsc")
			return newBinary(t, onSQLite, "--runtime=runsc --platform=ptrace")
		},
		"a node": func(t *testing.T) *server {
			return newBinary(t, usedStorage(t, false)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			disk := s.moveToSmallDisk(t)
			eater, neighbour := s.chat(t, berth.ChatOptions{CLI: berth.Claude}), s.chat(t, berth.ChatOptions{CLI: berth.Claude})
			say(t, eater, "SHELL echo first > file")
			marker := tb.Marker()
			background(t, neighbour, "head -c 30000000 /dev/zero > old; sleep "+marker)
			tb.Eventually(t, "the neighbour has written", func() bool {
				return strings.Contains(shell(t, neighbour, "cat /proc/[0-9]*/cmdline || true"), "sleep\x00"+marker)
			})
			say(t, neighbour, "TEXT")

			background(t, eater, "echo unsaved > file; "+eatDisk)
			awaitNotice(t, s, eater, filling, 1)
			if free := disk.Free(t); free < 8<<20 {
				t.Errorf("%d bytes are free", free)
			}
			say(t, neighbour, "SHELL echo more > file")
			tb.Contains(t, "the neighbour's processes", shell(t, neighbour, "cat /proc/[0-9]*/cmdline || true"), "sleep\x00"+marker)
			tb.Equal(t, "the eater's files", shell(t, eater, "test -s eaten; cat file"), "unsaved")

			tb.Check(t, eater.Rewind(t.Context(), 1))
			tb.Equal(t, "its files after a rewind", shell(t, eater, "test ! -e eaten; cat file"), "first")
			try(t, eater, "SHELL "+eatDisk).failed(t, "disk_full", filling)
			tb.Check(t, eater.Delete(t.Context()))
			tb.Eventually(t, "the room is back", func() bool { return disk.Free(t) > 100<<20 })
		})
	}
}

// A sandbox cannot make a directory in root's blocks, so they are no room for its neighbours.
func TestBlocksThatExt4KeepsForRoot(t *testing.T) {
	t.Parallel()
	disk := tb.NewExt4(t, "600M")
	s := newBinary(t, onSQLite)
	s.moveTo(t, disk)
	eater, neighbour := s.chat(t, berth.ChatOptions{CLI: berth.Claude}), s.chat(t, berth.ChatOptions{CLI: berth.Claude})
	say(t, neighbour, "TEXT")
	background(t, eater, "fallocate -l 1G all")
	awaitNotice(t, s, eater, filling, 1)
	shell(t, neighbour, "mkdir made")
	say(t, s.chat(t, berth.ChatOptions{CLI: berth.Codex}), "TEXT")
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can be another user")
	}
}

func TestEveryWayToFillTheDisk(t *testing.T) {
	t.Parallel()
	s := newBinary(t, onSQLite)
	disk := s.moveToSmallDisk(t)
	neighbour := s.chat(t, berth.ChatOptions{CLI: berth.Claude})
	say(t, neighbour, "TEXT")
	fills := func(name string, fill func(*testing.T, *berth.Chat)) {
		t.Run(name, func(t *testing.T) {
			chat := s.chat(t, berth.ChatOptions{CLI: berth.Claude})
			fill(t, chat)
			say(t, neighbour, "SHELL date +%N > file")
			tb.Check(t, chat.Delete(t.Context()))
			tb.Eventually(t, "the room is back", func() bool { return disk.Free(t) > 200<<20 })
		})
	}
	for name, script := range map[string]string{
		"all at once":    "until fallocate -l $(( $(stat -f -c '%a * %S' .) )) all; do sleep .1; done", // The CLI may write in between.
		"a deleted file": "exec 3> gone; rm gone; while :; do cat /dev/zero >&3; sleep .2; done",
		"empty files":    "while :; do seq 30000 | xargs touch; sleep .2; done",
		"two writers":    "cat /dev/zero > one & cat /dev/zero > two",
	} {
		fills(name, func(t *testing.T, chat *berth.Chat) {
			background(t, chat, script)
			awaitNotice(t, s, chat, filling, 1)
		})
	}
	fills("again and again", func(t *testing.T, chat *berth.Chat) {
		for n := range 2 {
			background(t, chat, eatDisk)
			awaitNotice(t, s, chat, filling, n+1)
		}
		shell(t, chat, "rm eaten")
		say(t, chat, "TEXT")
	})
	fills("files that leave no room for their checkpoint", func(t *testing.T, chat *berth.Chat) {
		marks := threeTurns(t, chat)
		try(t, chat, "SHELL head -c 170000000 /dev/urandom > big").failed(t, "disk_full", "could not be saved")
		_, err := chat.Fork(t.Context(), berth.ForkOptions{Turn: new(4)})
		refused(t, err, 409, "no_checkpoint")
		refused(t, chat.Rewind(t.Context(), 3), 409, "unsaved_files", "disk is full")
		tb.Check(t, chat.RewindTo(t.Context(), berth.RewindOptions{Turn: new(3), DiscardUnsaved: true}))
		tb.Equal(t, "files", shell(t, chat, "xargs < log; test ! -e big"), "1 2 3")
		tb.Equal(t, "memory", knows(t, chat, marks), marks)
	})
	fills("a client's file", func(t *testing.T, chat *berth.Chat) {
		shell(t, chat, "echo old > file; touch /run/alive")
		megabyte := make([]byte, 1<<20)
		var parts []io.Reader
		for range 400 {
			parts = append(parts, bytes.NewReader(megabyte))
		}
		if chat.WriteFile(t.Context(), "file", io.MultiReader(parts...)) == nil { // The refusal may cut the request short.
			t.Fatal("it was written")
		}
		tb.Eventually(t, "nothing of it is left", func() bool { return shell(t, chat, "ls -A") == "file" })
		tb.Equal(t, "the sandbox", shell(t, chat, "cat file /run/alive"), "old")
	})
}

func TestADiskThatAnotherProgramHasFilled(t *testing.T) {
	t.Parallel()
	s := newBinary(t, onSQLite)
	disk := s.moveToSmallDisk(t)
	chats := make([]*berth.Chat, 3)
	for i := range chats {
		chats[i] = s.chat(t, berth.ChatOptions{CLI: berth.Claude})
		say(t, chats[i], "SHELL echo kept > file")
	}
	cancelled := try(t, chats[0], "SLOW 5000", once[event.TextDelta](func() {
		disk.Fill(t)
		tb.Check(t, chats[0].Cancel(t.Context()))
	}))
	tb.Equal(t, "it has ended", cancelled.Status != event.Completed, true)

	// The other program takes whatever is freed.
	disk.Fill(t)
	refused(t, sendError(t, chats[1], "TEXT"), 503, "disk_full")
	tb.Equal(t, "ready", s.request(t, "GET", "/readyz", "").status, 503)
	tb.Check(t, chats[0].Delete(t.Context()))
	for _, stop := range []func(){s.kill, func() { tb.Check(t, s.stop()) }, s.kill} {
		stop()
		disk.Fill(t)
		s.start(t)
	}
	disk.Fill(t)
	tb.Equal(t, "a command", shell(t, chats[1], "cat file; rm file"), "kept")
	disk.Fill(t)
	tb.Check(t, chats[1].RewindTo(t.Context(), berth.RewindOptions{Turn: new(1), DiscardUnsaved: true}))
	filler := disk.Fill(t)
	tb.Check(t, chats[2].Delete(t.Context()))

	tb.Check(t, os.Remove(filler))
	tb.Contains(t, "the next turn", say(t, chats[1], "SHELL cat file").Text(), "kept")
	tb.Equal(t, "the reserve", len(tb.Must(os.ReadDir(filepath.Join(disk.Path, "data/reserve")))(t)), 320)
}

func TestWhenTheReserveRunsOut(t *testing.T) {
	t.Parallel()
	s := newBinary(t, onSQLite)
	disk := s.moveToSmallDisk(t)
	long, running := s.chat(t, berth.ChatOptions{CLI: berth.Codex}), s.chat(t, berth.ChatOptions{CLI: berth.Claude})
	say(t, long, "FAST 20000")
	// fill leaves only so many pieces of the reserve.
	fill := func(pieces int) (filler string) {
		for i := pieces; i < 320; i++ {
			_ = os.Remove(fmt.Sprint(disk.Path, "/data/reserve/", i))
		}
		return disk.Fill(t)
	}
	restart := func() { // which empties the database's log, so that each write needs room
		tb.Check(t, s.stop())
		s.start(t)
	}

	restart()
	filler := fill(4)
	tb.Check(t, long.Delete(t.Context())) // whose events need more than that to be deleted at once
	tb.Check(t, os.Remove(filler))

	restart()
	result := try(t, running, "SHELL sleep 600", once[event.ToolStarted](func() {
		filler := fill(0)
		if err := running.Cancel(t.Context()); err != nil { // The CLI's end may have freed enough.
			refused(t, err, 503, "disk_full")
		}
		tb.Check(t, os.Remove(filler))
	}))
	tb.Equal(t, "the turn has ended", result.Status != event.Completed, true)
}
