package main

import (
	"context"
	"crypto/tls"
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
	signIn   string                        // a link to the console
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

// serveAPI is serveHTTP with a URL for local commands. A certificate is not for
// a loopback address, so beside TLS they have a plain port of their own.
func serveAPI(ctx context.Context, addr string, secure *tls.Config, h http.Handler) (url, local string, stop func(), err error) {
	url, stopPublic, err := serveHTTP(ctx, addr, secure, h)
	if secure == nil || err != nil {
		return url, url, stopPublic, err
	}
	local, stopLocal, err := serveHTTP(ctx, "127.0.0.1:0", nil, h)
	if err != nil {
		stopPublic()
		return "", "", nil, err
	}
	return url, local, func() { stopPublic(); stopLocal() }, nil
}

// serveHTTP serves h on addr, with TLS unless secure is nil. stop lets replies that are under way finish, briefly.
func serveHTTP(ctx context.Context, addr string, secure *tls.Config, h http.Handler) (url string, stop func(), err error) {
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return "", nil, fmt.Errorf("the address %s is already in use: stop what listens there, or choose another with --listen", addr)
	}
	if err != nil {
		return "", nil, err
	}
	srv := &http.Server{
		Handler: h, TLSConfig: secure, MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	scheme, accept := "http://", srv.Serve
	if secure != nil {
		scheme, accept = "https://", func(ln net.Listener) error { return srv.ServeTLS(ln, "", "") }
	}
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := accept(ln); !errors.Is(err, http.ErrServerClosed) {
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
	return scheme + local.String(), stop, nil
}
