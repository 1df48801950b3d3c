package e2e

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// A proxy drops a connection when the server is quiet for too long.
type proxy struct {
	url     string
	dropped atomic.Int32
}

func newImpatientProxy(t *testing.T, target string, patience time.Duration) *proxy {
	ln := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	p := &proxy{url: "http://" + ln.Addr().String()}
	var conns sync.WaitGroup
	t.Cleanup(func() {
		_ = ln.Close()
		conns.Wait()
	})
	conns.Go(func() {
		for client, err := ln.Accept(); err == nil; client, err = ln.Accept() {
			conns.Go(func() {
				defer client.Close()
				server, err := net.Dial("tcp", strings.TrimPrefix(target, "http://"))
				if err != nil {
					return
				}
				defer server.Close()
				conns.Go(func() { _, _ = io.Copy(server, client) })
				for err == nil {
					_ = server.SetReadDeadline(time.Now().Add(patience))
					_, err = io.CopyN(client, server, 1)
				}
				if errors.Is(err, os.ErrDeadlineExceeded) {
					p.dropped.Add(1)
				}
			})
		}
	})
	return p
}

func (p *proxy) client() *berth.Client {
	c := berth.NewClient(p.url, adminKey)
	c.HTTPClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return c
}
