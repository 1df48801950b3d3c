package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"
)

// A Listener serves HTTP on one address.
type Listener struct {
	URL    string
	addr   *net.TCPAddr
	ln     net.Listener
	srv    *http.Server
	served chan struct{}
}

// listen serves h on addr, with TLS unless secure is nil. flag names the setting for addr, for use in errors.
func listen(ctx context.Context, flag, addr string, secure *tls.Config, h http.Handler) (*Listener, error) {
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the address %s is already in use: stop what listens there, or choose another with %s", addr, flag)
	}
	if _, ok := errors.AsType[*net.AddrError](err); ok {
		return nil, fmt.Errorf("%s must be a host and a port, such as 127.0.0.1:8470, and not %q", flag, addr)
	}
	if err != nil {
		return nil, err
	}
	l := &Listener{addr: ln.Addr().(*net.TCPAddr), ln: ln, served: make(chan struct{}), srv: &http.Server{
		Handler: h, TLSConfig: secure, MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}}
	scheme, accept := "http://", l.srv.Serve
	if secure != nil {
		scheme, accept = "https://", func(ln net.Listener) error { return l.srv.ServeTLS(ln, "", "") }
	}
	go func() {
		defer close(l.served)
		if err := accept(ln); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			slog.Error("cannot accept connections", "error", err)
		}
	}()
	local := *l.addr
	if local.IP.IsUnspecified() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	l.URL = scheme + local.String()
	return l, nil
}

// Listen serves h on addr, the value of a --listen flag, with a server's limits on headers.
func Listen(ctx context.Context, addr string, h http.Handler) (*Listener, error) {
	return listen(ctx, "--listen", addr, nil, h)
}

// listenLocally serves h on a free port of loopback.
func listenLocally(ctx context.Context, h http.Handler) (*Listener, error) {
	return listen(ctx, "", "127.0.0.1:0", nil, h)
}

// stopAccepting closes the listener to new requests, and lets those in progress finish.
func (l *Listener) stopAccepting() {
	_ = l.ln.Close()
	l.srv.SetKeepAlivesEnabled(false)
}

// Close waits briefly for replies in progress, and then closes all connections.
func (l *Listener) Close() {
	brief, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, _ = l.srv.Shutdown(brief), l.srv.Close()
	<-l.served
}
