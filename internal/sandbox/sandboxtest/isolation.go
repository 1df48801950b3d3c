package sandboxtest

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/sandbox"
	tb "github.com/berth/berth/internal/testbed"
)

// refuses checks that each command fails in the sandbox, and is there to be tried.
func (s subject) refuses(t *testing.T, commands ...string) {
	t.Helper()
	for _, command := range commands {
		if code := s.shell(t, "if ("+command+") >/dev/null 2>&1; then echo 0; else echo $?; fi"); code == "0" || code == "127" {
			t.Errorf("%s: exit code %s", command, code)
		}
	}
}

func checkNoHostFiles(t *testing.T, s subject) {
	tb.Equal(t, "files outside /usr",
		s.shell(t, `find / \( -path /usr -o -path /proc -o -path /dev -o -path /sys \) -prune -o -type f -print | sort`),
		"/etc/hostname\n/etc/hosts\n/home/agent/.gitconfig\n"+sandbox.GuestPath)
	tb.Equal(t, "block devices", s.shell(t, "find /dev -type b"), "")
	tb.Equal(t, "variables", s.shell(t, "env | cut -d= -f1 | sort | xargs"), "DEBIAN_FRONTEND HOME LANG PATH PIP_BREAK_SYSTEM_PACKAGES PIP_ROOT_USER_ACTION PWD SHELL SHLVL USER _")
	tb.Equal(t, "descriptors", s.shell(t, "ls /proc/$$/fd; true"), "0\n1\n2")

	name := "/usr/berth-test-" + tb.Marker()
	s.shell(t, "echo > "+name)
	if _, err := os.Stat(name); err == nil {
		t.Errorf("%s reached the host", name)
	}
}

func checkNoOtherSandbox(t *testing.T, s subject) {
	other := s.spec
	other.Dir = filepath.Join(filepath.Dir(s.spec.Dir), "other")
	marker := tb.Marker()
	tb.Shell(t, tb.Start(t, s.runtime, other), "echo > theirs; echo > /dev/shm/theirs; ipcmk -Q; sleep "+marker+" &")
	s.refuses(t, "cat theirs", "cat /dev/shm/theirs", "ls "+other.Dir, "ipcs -q | grep 0x")
	tb.Equal(t, "processes in sight", s.shell(t, "set -- /proc/[0-9]*; echo $#"), "2")
	s.shell(t, "kill -9 -1 2>/dev/null || true")
	tb.Eventually(t, "the other's process is seen to run", func() bool { return tb.Sleepers(marker) == 1 })
}

func checkOnlyLoopback(t *testing.T, s subject) {
	host := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer host.Close()
	s.refuses(t, fmt.Sprint("echo > /dev/tcp/127.0.0.1/", host.Addr().(*net.TCPAddr).Port))
	tb.Equal(t, "interfaces that are up", s.shell(t, `cat /proc/net/if_inet6 2>/dev/null | grep -vc ' lo$' || true`), "0")
	tb.Equal(t, "routes", s.shell(t, "tail -n +2 /proc/net/route"), "")
	tb.Equal(t, "host name", s.shell(t, "uname -n"), "sandbox")
}

func checkGateway(t *testing.T, s subject) {
	address := strings.Replace(strings.TrimPrefix(sandbox.GatewayURL, "http://"), ":", "/", 1)
	_, next := startLines(t.Context(), t, s, "exec 3<>/dev/tcp/"+address+"; echo ping >&3; cat <&3")
	conn := tb.Must(s.Gateway().Accept())(t)
	defer conn.Close()
	tb.Must(io.CopyN(conn, conn, 5))(t)
	tb.Equal(t, "the echo", next(), "ping")
}

func checkPrivileges(t *testing.T, s subject) {
	status := s.shell(t, "cat /proc/self/status")
	tb.Contains(t, "status", status, "NoNewPrivs:\t1", "Seccomp:\t2", "CapEff:\t00000000000004fb", "CapBnd:\t00000000000004fb")
	s.refuses(t,
		"unshare -U true", "unshare -m true", "mount -t tmpfs none /tmp", "umount /usr", "mknod /tmp/null c 1 3",
		"chroot / true", "hostname other", "echo other > /proc/sys/kernel/hostname", "chmod 600 /dev/null")

	s.shell(t, "echo > mine")
	info := tb.Must(os.Stat(filepath.Join(sandbox.Upper(s.spec.Dir), "root/workspace/mine")))(t)
	if info.Sys().(*syscall.Stat_t).Uid == 0 {
		t.Error("the sandbox's root is the host's")
	}
}

func checkGuestIsProtected(t *testing.T, s subject) {
	s.refuses(t, "cat /proc/1/environ", "readlink /proc/1/fd/0", "exec 3</proc/1/mem",
		"echo >> "+sandbox.GuestPath, "chmod 0 "+sandbox.GuestPath, "rm "+sandbox.GuestPath)
	s.shell(t, "for signal in HUP INT QUIT ABRT SEGV PIPE TERM STOP KILL; do kill -$signal 1; done")
	tb.Equal(t, "after signals", s.shell(t, "echo alive"), "alive")
}
