package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// A sharedServer is started by the first test that asks for it.
type sharedServer[T any] struct {
	mu     sync.Mutex
	server *T
}

func (s *sharedServer[T]) get(t testing.TB, start func(testing.TB) *T) *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.server == nil {
		s.server = start(t)
	}
	return s.server
}

// CondaProgram finds a program in PATH, or else where "make test" installs its package
// from conda-forge. Without it the test is skipped, but never in CI.
func CondaProgram(t testing.TB, pkg, name string) string {
	NotQuick(t, "it needs "+pkg)
	for _, candidate := range []string{name, InRepository(t, filepath.Join(".tools", pkg, "bin", name))} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	missing := fmt.Sprintf(`%s is not installed: put %s in PATH, or micromamba, with which "make test" installs it`, pkg, name)
	if os.Getenv("CI") != "" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}

// FreePorts returns ports of loopback that stay free while their server restarts: they are below those that the
// kernel gives to connections, and an abstract socket keeps other tests from choosing them.
func FreePorts(t testing.TB, n int) (ports []int) {
	for len(ports) < n {
		port := 20000 + rand.IntN(10000)
		claim, err := net.Listen("unix", fmt.Sprint("@berth-test-port-", port))
		if err != nil {
			continue
		}
		AtExit(claim.Close)
		if ln, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			Check(t, ln.Close())
			ports = append(ports, port)
		}
	}
	return ports
}
