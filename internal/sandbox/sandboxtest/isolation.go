package sandboxtest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest/wire"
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
		s.shell(t, `find / \( -path /usr -o -path /proc -o -path /dev -o -path /sys \) -prune -o -type f -print | grep -v -e /gvisor.so -e /ld.so.preload | sort`),
		"/etc/hostname\n/etc/hosts\n/etc/resolv.conf\n/home/agent/.gitconfig\n/home/agent/.ssh/config\n/opt/berth/bin/sudo\n"+sandbox.GuestPath)
	tb.Equal(t, "block devices", s.shell(t, "find /dev -type b"), "")
	tb.Equal(t, "variables", s.shell(t, "env | cut -d= -f1 | sort | xargs"), "DEBIAN_FRONTEND HOME LANG PATH PIP_BREAK_SYSTEM_PACKAGES PIP_ROOT_USER_ACTION PWD SHELL SHLVL USER _")
	tb.Equal(t, "descriptors", s.shell(t, "cd /proc/$$/fd; ls; true"), "0\n1\n2")

	name := "/usr/berth-test-" + tb.Marker()
	s.shell(t, "echo > "+name)
	if _, err := os.Stat(name); err == nil {
		t.Errorf("%s reached the host", name)
	}
}

func checkNoOtherSandbox(t *testing.T, s subject) {
	other := s.startIn(t, filepath.Join(filepath.Dir(s.spec.Dir), "other"))
	marker := tb.Marker()
	other.shell(t, "echo > theirs; echo > /dev/shm/theirs; ipcmk -Q; sleep "+marker+" &")
	s.refuses(t, "cat theirs", "cat /dev/shm/theirs", "cd "+other.spec.Dir, "ipcs -q | grep 0x")
	tb.Equal(t, "processes in sight", s.shell(t, "set -- /proc/[0-9]*; echo $#"), "2")
	s.shell(t, "kill -9 -1 2>/dev/null || true")
	tb.Eventually(t, "the other's process is seen to run", func() bool { return other.sleepers(t, marker) == 1 })
}

func checkOnlyLoopback(t *testing.T, s subject) {
	host := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer host.Close()
	s.refuses(t, fmt.Sprint("echo > /dev/tcp/127.0.0.1/", host.Addr().(*net.TCPAddr).Port))
	tb.Equal(t, "interfaces that are up", s.shell(t, `cat /proc/net/if_inet6 2>/dev/null | grep -vc ' lo$' || true`), "0")
	tb.Equal(t, "routes that lead elsewhere", s.shell(t, "tail -n +2 /proc/net/route | grep -v ^lo || true"), "")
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

// No gateway is behind this sandbox, so its connections reach only the test.
func checkRedirect(t *testing.T, s subject) {
	for _, address := range []string{"192.0.2.1", "28.0.0.1"} {
		_, next := startLines(t.Context(), t, s, "exec 3<>/dev/tcp/"+address+"/22; echo ping >&3; cat <&3")
		conn := tb.Must(s.Gateway().Accept())(t)
		r := bufio.NewReader(conn)
		request := tb.Must(http.ReadRequest(r))(t)
		tb.Equal(t, "the request", request.Method+" "+request.Host, "CONNECT "+address+":22")
		fmt.Fprint(conn, wire.Connected)
		tb.Must(io.CopyN(conn, r, 5))(t)
		tb.Equal(t, "the echo", next(), "ping")
		tb.Check(t, conn.Close())
	}

	_, next := startLines(t.Context(), t, s, "exec 3<>/dev/tcp/192.0.2.1/22 && cat <&3 || echo refused")
	conn := tb.Must(s.Gateway().Accept())(t)
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 403 Forbidden\r\n\r\n")
	tb.Equal(t, "a refusal", next(), "refused")
	if s.kernel == Linux {
		s.refuses(t, "echo > /dev/udp/192.0.2.1/53")
	}
}

func checkPrivileges(t *testing.T, s subject) {
	status := s.shell(t, "cat /proc/self/status; setpriv --dump 2>&1 || true")
	tb.Contains(t, "status", status, "no_new_privs: 1", "Seccomp:\t2", "CapEff:\t00000000000004fb", "CapBnd:\t00000000000004fb")
	s.refuses(t,
		"unshare -U true", "unshare -m true", "mount -t tmpfs none /tmp", "umount /usr", "mknod /tmp/null c 1 3",
		"chroot / true", "hostname other", "echo other > /proc/sys/kernel/hostname")
	if s.kernel == GVisor { // Its devices are its own.
		s.shell(t, "chmod 600 /dev/null")
		tb.Equal(t, "the host's /dev/null", tb.Must(os.Stat("/dev/null"))(t).Mode().Perm(), 0o666)
	} else {
		s.refuses(t, "chmod 600 /dev/null")
	}

	s.shell(t, "echo > mine")
	info := tb.Must(os.Stat(filepath.Join(sandbox.Upper(s.spec.Dir), "root/workspace/mine")))(t)
	if info.Sys().(*syscall.Stat_t).Uid == 0 {
		t.Error("the sandbox's root is the host's")
	}
}

// Limits hold only if every process stays where the first was put.
func checkStaysInItsCgroups(t *testing.T, s subject) {
	ours := string(tb.Must(os.ReadFile("/proc/self/cgroup"))(t))
	for _, pid := range tb.Family(s.first) {
		if theirs, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)); err == nil {
			tb.Equal(t, "a process's cgroups", string(theirs), ours)
		}
	}
}

func checkGuestIsProtected(t *testing.T, s subject) {
	s.refuses(t, "exec 3</proc/1/mem", "exec 3</proc/1/fd/0",
		"echo >> "+sandbox.GuestPath, "chmod 0 "+sandbox.GuestPath, "rm "+sandbox.GuestPath)
	s.shell(t, "for signal in HUP INT QUIT ABRT SEGV PIPE TERM STOP; do kill -$signal 1; done")
	tb.Equal(t, "after signals", s.shell(t, "echo alive"), "alive")

	if s.kernel == Linux {
		s.refuses(t, "cat /proc/1/environ", "readlink /proc/1/fd/0")
		held, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.first)) // Only root may look.
		for _, fd := range held {
			if target, _ := os.Readlink(fd); filepath.IsAbs(target) && !strings.HasPrefix(target, "/dev/") && !strings.HasPrefix(target, "/proc") {
				t.Errorf("the guest holds %s", target)
			}
		}
		const sets = `cat /proc/%s/status | grep -E '^(Cap(Prm|Eff|Bnd)|NoNewPrivs|Seccomp):' | sort -u`
		tb.Equal(t, "the privileges of the guest's threads", s.shell(t, fmt.Sprintf(sets, "1/task/*")), s.shell(t, fmt.Sprintf(sets, "self")))
		s.shell(t, "kill -KILL 1")
		tb.Equal(t, "after SIGKILL", s.shell(t, "echo alive"), "alive")
		return
	}
	// gVisor shows the guest's variables, which hold no secret, and lets the guest be killed.
	tb.Equal(t, "the guest's variables", s.shell(t, `tr '\0' '\n' < /proc/1/environ | cut -d= -f1 | xargs`), "GOMAXPROCS HOME")
	_, err := s.Run(t.Context(), sandbox.Command{Args: []string{"bash", "-c", "kill -KILL 1; sleep 1000"}})
	wantError(t, "killing the guest", err, sandbox.ErrLost)
	tb.Check(t, s.Close())
	tb.Equal(t, "at the next start", s.startIn(t, s.spec.Dir).shell(t, "echo alive"), "alive")
}
