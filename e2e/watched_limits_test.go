package e2e

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// withoutCgroups restarts a server with flags, where it sees no cgroup filesystem.
func (s *server) withoutCgroups(t *testing.T, flags ...string) *server {
	tb.Check(t, s.stop())
	if s.user == nil { // One that root has started for nobody may not make any.
		s.wrapper = []string{"unshare", "--mount", "sh", "-c", `mount -t tmpfs none /sys/fs/cgroup && exec "$@"`, "sh"}
		if os.Geteuid() != 0 {
			s.wrapper = append([]string{"unshare", "--user", "--map-root-user"}, s.wrapper[1:]...)
		}
	}
	s.args = append(s.args, flags...)
	s.start(t)
	tb.Contains(t, "the log", s.log(), "--sandbox-memory", "held by watching")
	return s
}

// attemptShell returns a script's output, and the error that has ended it.
func attemptShell(t *testing.T, chat *berth.Chat, script string) (string, error) {
	var out bytes.Buffer
	_, err := chat.Exec(t.Context(), berth.Command{Cmd: "bash", Args: []string{"-c", script}}, berth.Stdio{Stdout: &out, Stderr: &out})
	return out.String(), err
}

// Every load here is bounded, so a limit that fails does the host no harm.
func TestLimitsWithoutCgroups(t *testing.T) {
	oci := func(program, setting string) func(*testing.T) *server {
		return func(t *testing.T) *server {
			tb.NeedOCI(t, program)
			return newBinary(t, "--runtime="+setting)
		}
	}
	for name, start := range map[string]func(*testing.T) *server{
		"this user":        func(t *testing.T) *server { return newBinary(t) },
		"an ordinary user": func(t *testing.T) *server { needRoot(t); return ordinaryUsersServer(t) },
		"crun":             oci("crun", "crun"),
		"runsc":            oci("runsc", "runsc --platform=ptrace"),
	} {
		t.Run(name, func(t *testing.T) {
			processes := 100
			if name == "runsc" { // whose own threads count, as they do in a cgroup
				processes = 400
			}
			s := start(t).withoutCgroups(t, "--sandbox-memory=300", fmt.Sprint("--sandbox-processes=", processes))
			chat, neighbour := s.chat(t, berth.ChatOptions{CLI: berth.Codex}), s.chat(t, berth.ChatOptions{CLI: berth.Codex})
			shell(t, neighbour, "touch /run/alive")
			const hold = "dd if=/dev/zero count=1 iflag=fullblock bs=%dM | sleep 60"
			marker := tb.Marker()
			manyProcesses := "for i in $(seq 300); do setsid sleep " + marker + " & done"
			run := func(script string) string { return say(t, chat, "SHELL "+script).Text() }
			// Under Debian 12's runsc, Codex now and then hangs after a command. How a limit ends a turn does not depend on the runtime.
			if name == "runsc" {
				run = func(script string) string { return shell(t, chat, script) }
			}
			run("echo kept > file")
			if name != "runsc" {
				try(t, chat, "SHELL "+manyProcesses).failed(t, "process_limit", "--sandbox-processes")
				tb.Equal(t, "processes left", tb.Sleepers(marker), 0)
				try(t, chat, "SHELL "+fmt.Sprintf(hold, 600)).failed(t, "memory_limit", "300 MB", "--sandbox-memory")
			}
			_, err := attemptShell(t, chat, "exec dash -c 'for i in $(seq 300); do sleep 60 & done; wait'") // which gives up at the first refusal
			tb.Contains(t, "a command", fmt.Sprint(err), "--sandbox-processes")
			for what, script := range map[string]string{
				"one large process":    fmt.Sprintf(hold, 600),
				"many small processes": "for i in 1 2 3 4 5 6; do " + fmt.Sprintf(hold, 100) + " & done; wait",
				"files in memory":      "head -c 400M /dev/zero > /dev/shm/big; sleep 60",
				"a file with no name":  fmt.Sprintf(`perl -e 'open F, ">&=", syscall(%d, $n = "n", 0); print F "x" x 1e6 for 1..600; sleep 60'`, unix.SYS_MEMFD_CREATE),
				"a shared mapping":     fmt.Sprintf(`perl -e 'syscall(%d, 0, syscall(%d, 0, 6e8, 3, 0x21, -1, 0), 6e8); sleep 60' < /dev/zero`, unix.SYS_READ, unix.SYS_MMAP),
			} {
				_, err := attemptShell(t, chat, script)
				tb.Contains(t, what, fmt.Sprint(err), "--sandbox-memory")
			}
			// Six processes share 100 MB, and 2 GB are mapped but not used.
			shell(t, chat, fmt.Sprintf(`perl -e 'syscall(%d, 0, 2e9, 3, 0x22, -1, 0); sysread STDIN, $x, 1e8; for (1..5) { fork or sleep 1, exit } 1 while wait > 0' < /dev/zero`, unix.SYS_MMAP))
			tb.Contains(t, "its file afterwards", run("cat file"), "kept")
			shell(t, neighbour, "test -e /run/alive")
		})
	}
}

func TestAForkLoopGetsNoFurtherThanTheRlimit(t *testing.T) {
	t.Parallel()
	s := newBinary(t).withoutCgroups(t, "--sandbox-processes=100")
	// The guest sets it as soon as the shell has started.
	out, err := attemptShell(t, s.chat(t, berth.ChatOptions{CLI: berth.Codex}), `for i in $(seq 999); do test $(ulimit -Hu) = 116 && break; sleep .01; done; ulimit -Hu`)
	tb.Check(t, err)
	tb.Equal(t, "the limit", strings.TrimSpace(out), "116")
}

func TestCPUsWithoutCgroups(t *testing.T) {
	chat := newBinary(t).withoutCgroups(t, "--sandbox-cpus=0.3").chat(t, berth.ChatOptions{CLI: berth.Codex})
	tb.Equal(t, "its cores", shell(t, chat, "nproc"), "1")
	var wall, user, system float64
	times := shell(t, chat, `TIMEFORMAT='%R %U %S'; time { for i in 1 2; do (ulimit -t 1; while :; do :; done) & done; wait; } 2>/dev/null`)
	tb.Must(fmt.Sscan(times, &wall, &user, &system))(t)
	if cores := (user + system) / wall; cores > 0.5 { // It pays for its last moments after they are over.
		t.Errorf("the sandbox had %.2f cores, want about 0.3", cores)
	}
}
