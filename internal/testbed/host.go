package testbed

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Nobody is the ordinary user that a test run by root becomes.
var Nobody = &syscall.Credential{Uid: 65534, Gid: 65534}

// Marker returns a long time in seconds, by which one "sleep" can be found on the host.
func Marker() string {
	n, _ := rand.Int(rand.Reader, big.NewInt(1e8))
	return fmt.Sprint(n.Int64() + 1e8)
}

// Sleepers counts the host's processes that run "sleep marker".
func Sleepers(marker string) (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if cmdline, _ := os.ReadFile(path); bytes.Equal(cmdline, []byte("sleep\x00"+marker+"\x00")) {
			n++
		}
	}
	return n
}

// Family returns a process of the host and all its descendants.
func Family(pid int) []int {
	children := make(map[int][]int)
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		var child, parent int
		status, _ := os.ReadFile(path)
		_, ids, _ := strings.Cut(string(status), "\nPid:")
		if _, err := fmt.Sscanf(ids, "%d\nPPid: %d", &child, &parent); err == nil {
			children[parent] = append(children[parent], child)
		}
	}
	family := []int{pid}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family
}

// Running counts those of pids that have not ended.
func Running(pids []int) (n int) {
	for _, pid := range pids {
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err == nil && !bytes.Contains(status, []byte("\nState:\tZ")) {
			n++
		}
	}
	return n
}

// RerunAsNobody runs the tests that match pattern again, as an ordinary user.
func RerunAsNobody(t *testing.T, pattern string) {
	// The go command keeps the test binary where only its owner can reach it.
	self := filepath.Join(shared, "tests")
	Check(t, os.WriteFile(self, Must(os.ReadFile("/proc/self/exe"))(t), 0o700))
	Check(t, os.Chmod(self, 0o755))
	cmd := exec.CommandContext(t.Context(), self, "-test.run", pattern, "-test.v")
	cmd.Dir, cmd.Env = "/", []string{binaryVar + "=" + strings.TrimSuffix(Guest(t), "-guest"), "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: Nobody}
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Fatalf("as an ordinary user: %v\n%s", err, out)
	}
}
