package gateway_test

import (
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

const (
	proxiedHost = "model.test" // Only the proxy knows that it means loopback.
	firstEvent  = "data: {\"type\":\"message_start\"}\n\n"
	lastEvent   = "data: {\"type\":\"message_stop\"}\n\n"
)

var trusted = newCertificate()

func newCertificate() tls.Certificate {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{proxiedHost}, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	der, _ := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

// setUpOffice gives the process a private CA, and a proxy with a password. It does so after the start, as .env would.
func setUpOffice() error {
	dir, err := tb.SharedDir()
	if err != nil {
		return err
	}
	proxy := httptest.NewServer(http.HandlerFunc(serveTunnel))
	tb.AtExit(func() error { proxy.Close(); return nil })
	ca := filepath.Join(dir, "ca.pem")
	return errors.Join(
		os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: trusted.Certificate[0]}), 0o600),
		os.Setenv("SSL_CERT_FILE", ca), os.Setenv("HTTPS_PROXY", "http://user:made-up@"+proxy.Listener.Addr().String()),
		os.Unsetenv("NO_PROXY"), os.Unsetenv("no_proxy"))
}

func serveTunnel(w http.ResponseWriter, r *http.Request) {
	if r.URL.Hostname() != proxiedHost || r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("user"+":"+"made-up")) {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	remote, err := net.Dial("tcp", "127.0.0.1:"+r.URL.Port())
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	local, _, _ := http.NewResponseController(w).Hijack()
	fmt.Fprint(local, "HTTP/1.1 200 OK\r\n\r\n")
	var copying sync.WaitGroup
	for _, ends := range [][2]net.Conn{{local, remote}, {remote, local}} {
		copying.Go(func() {
			defer ends[0].Close()
			_, _ = io.Copy(ends[0], ends[1])
		})
	}
	copying.Wait()
}

// A wire is a listener whose connections can die without a word, as behind a NAT that has forgotten them.
type wire struct {
	net.Listener
	accepted, dead atomic.Int32 // counts of connections
}

type wireConn struct {
	net.Conn
	wire   *wire
	number int32
}

func (w *wire) Accept() (net.Conn, error) {
	conn, err := w.Listener.Accept()
	return wireConn{conn, w, w.accepted.Add(1)}, err
}

func (c wireConn) Write(p []byte) (int, error) {
	if c.number <= c.wire.dead.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (w *wire) die() { w.dead.Store(w.accepted.Load()) }

// An exchange is a call to a provider that speaks TLS and HTTP/2.
type exchange struct {
	http.ResponseWriter
	*wire
	request *http.Request
	number  int32
}

func (x exchange) send(events string) {
	x.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	fmt.Fprint(x, events)
	_ = http.NewResponseController(x.ResponseWriter).Flush()
}

func setUpTLS(t *testing.T, host string, certificate tls.Certificate, provider func(exchange)) *fixture {
	t.Parallel()
	f, upstream := new(fixture), httptest.NewUnstartedServer(nil)
	w := &wire{Listener: upstream.Listener}
	upstream.Config.Handler = http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.ProtoMajor != 2 || string(body) != "{}" || r.Header.Get("X-Api-Key") != key {
			t.Errorf("got %s with %v and the body %q", r.Proto, r.Header, body)
		}
		provider(exchange{rw, w, r, f.calls.Add(1)})
	})
	upstream.Listener, upstream.EnableHTTP2, upstream.TLS = w, true, &tls.Config{Certificates: []tls.Certificate{certificate}}
	upstream.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	upstream.StartTLS()
	t.Cleanup(upstream.Close)
	f.open(t, model.Anthropic, strings.Replace(upstream.URL, "127.0.0.1", host, 1))
	return f
}

const messages = "/anthropic/v1/messages"

// succeed makes a call that must bring the whole reply.
func (f *fixture) succeed(t *testing.T) {
	t.Helper()
	reply, err := f.stream(t, messages, "{}")
	tb.Check(t, errors.Join(err, f.Failure()))
	tb.Equal(t, "the reply", reply, firstEvent+lastEvent)
}

func TestProxyAndPrivateCA(t *testing.T) {
	setUpTLS(t, proxiedHost, trusted, func(x exchange) { x.send(firstEvent + lastEvent) }).succeed(t)
}

func TestUnknownCA(t *testing.T) {
	f := setUpTLS(t, "127.0.0.1", newCertificate(), func(exchange) {})
	f.call(t, "POST "+messages, nil)
	tb.Contains(t, "the failure", fmt.Sprint(f.Failure()), "unknown authority", "SSL_CERT_FILE")
	tb.Equal(t, "calls and retries", int(f.calls.Load())+len(f.notices), 0)
}

func TestGoAway(t *testing.T) {
	var connections atomic.Int32
	f := setUpTLS(t, "127.0.0.1", trusted, func(x exchange) {
		connections.Store(x.accepted.Load())
		x.Header().Set("Connection", "close") // which is a GOAWAY
		x.send(firstEvent)
		x.send(lastEvent)
	})
	f.succeed(t)
	tb.Eventually(t, "a call takes a new connection", func() bool {
		f.succeed(t)
		return connections.Load() > 2
	})
	tb.Equal(t, "retries", len(f.notices), 0)
}

func TestResetStreams(t *testing.T) {
	f := setUpTLS(t, "127.0.0.1", trusted, func(x exchange) {
		switch x.number {
		case 2:
			x.send(firstEvent + lastEvent)
		case 3:
			x.send(firstEvent + `data: {"ty`)
		}
		panic(http.ErrAbortHandler)
	})
	f.succeed(t) // A reset before the headers is retried, and one after the last event does no harm.
	tb.Equal(t, "retries", len(f.notices), 1)
	if _, err := f.stream(t, messages, "{}"); err == nil {
		t.Error("the stream ended as if it were whole")
	}
	tb.Equal(t, "code", fault.Code(f.Failure()), "model_unavailable")
	tb.Equal(t, "calls", f.calls.Load(), 3)
}

func TestDeadConnection(t *testing.T) {
	f := setUpTLS(t, "127.0.0.1", trusted, func(x exchange) {
		if x.number == 1 {
			x.die()
		}
		x.send(firstEvent + lastEvent)
	})
	f.gateway.PingAfter(150 * time.Millisecond)
	f.succeed(t)
	tb.Contains(t, "the notice", <-f.notices, "connection lost")
}

func TestCompressedReply(t *testing.T) {
	f := setUpTLS(t, "127.0.0.1", trusted, func(x exchange) {
		tb.Equal(t, "Accept-Encoding", x.request.Header.Get("Accept-Encoding"), "gzip")
		x.Header().Set("Content-Encoding", "gzip")
		x.send("")
		zipped := gzip.NewWriter(x)
		defer zipped.Close()
		fmt.Fprint(zipped, `data: {"usage":{"input_tokens":7,"output_tokens":9}}`+"\n\n"+lastEvent)
	})
	_, reply := f.call(t, "POST "+messages, http.Header{"Accept-Encoding": {"br, zstd"}})
	tb.Contains(t, "the reply", reply, lastEvent)
	tb.Equal(t, "it is said to be compressed", strings.Contains(reply, "gzip"), false)
	tb.Equal(t, "tokens", (<-f.spent).Tokens, model.Tokens{Input: 7, Output: 9})
}
