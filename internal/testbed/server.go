package testbed

import (
	"net"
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

func freePorts(t testing.TB, n int) (ports []int) {
	for range n {
		ln := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer ln.Close()
		ports = append(ports, ln.Addr().(*net.TCPAddr).Port)
	}
	return ports
}
