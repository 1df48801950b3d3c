package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/berth/berth/internal/datadir"
)

// A server is a running berth server.
type server struct {
	dir      datadir.Dir
	url      string
	token    string
	requests atomic.Int64                  // under way
	parts    []func(grace context.Context) // closed last to first
}

// own makes the server responsible for closing something.
func (s *server) own(closePart func()) {
	s.parts = append(s.parts, func(context.Context) { closePart() })
}

// close stops the server. Running turns may go on until grace ends.
func (s *server) close(grace context.Context) {
	for _, closePart := range slices.Backward(s.parts) {
		closePart(grace)
	}
}

// serveHTTP serves h on addr. stop lets replies that are under way finish, briefly.
func serveHTTP(ctx context.Context, addr string, h http.Handler) (url string, stop func(), err error) {
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return "", nil, fmt.Errorf("the address %s is already in use: stop what listens there, or choose another with --listen", addr)
	}
	if err != nil {
		return "", nil, err
	}
	srv := &http.Server{
		Handler: h, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := srv.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("cannot accept connections", "error", err)
		}
	}()
	stop = func() {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_, _ = srv.Shutdown(brief), srv.Close()
		<-served
	}
	local := *ln.Addr().(*net.TCPAddr)
	if local.IP.IsUnspecified() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + local.String(), stop, nil
}
