package sandbox_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest/wire"
	"github.com/berth/berth/internal/sandbox/guest/wire/wiretest"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// What one guest may cost the host, with the fake's own share.
const (
	maxHeap       = 512 << 20
	maxGoroutines = 100
)

// endless writes what next returns, until that fails.
func endless(w io.Writer, next func() []byte) {
	for err := error(nil); err == nil; {
		_, err = w.Write(next())
	}
}

// below and within make guests that answer each operation by repeating something: on the connection, or on its stream.
func below(repeated []byte) wiretest.Guest {
	return withConn(func(conn net.Conn, _ wiretest.Op) { endless(conn, func() []byte { return repeated }) })
}

func within(first, repeated []byte) wiretest.Guest {
	return wiretest.Serve(func(op wiretest.Op) {
		_, _ = op.Stream.Write(first)
		endless(op.Stream, func() []byte { return repeated })
	})
}

// A deafConn stops reading once it is told to. It goes on writing, to learn of its end.
type deafConn struct {
	net.Conn
	deaf atomic.Bool
}

func (c *deafConn) Read(p []byte) (int, error) {
	if c.deaf.Load() {
		endless(c.Conn, func() []byte { return muxHeader(windowUpdate, 0, 1<<30, 0) })
	}
	return c.Conn.Read(p)
}

// startWithin tries again if a busy machine has made even the ping late. Any other error fails the test.
func startWithin(t *testing.T, guest wiretest.Guest, stallTimeout time.Duration) (box *sandbox.Sandbox) {
	tb.Eventually(t, "the guest starts", func() bool {
		var err error
		if box, err = sandbox.StartWithin(t.Context(), guest, sandbox.Spec{}, stallTimeout); err != nil && !strings.Contains(err.Error(), "stood still") {
			t.Fatal(err)
		}
		return err == nil
	})
	return box
}

func TestMisbehavingGuest(t *testing.T) {
	const brief, ample = 250 * time.Millisecond, time.Hour
	begun := frame(wire.Message, `{"Size":100,"PID":2}`)
	neighbour := tb.Start(t, tb.Runtime(t), tb.Must(build.Bare(tb.TempDir(t)))(t))
	for name, c := range map[string]struct {
		stallTimeout time.Duration
		cause        string
		guest        wiretest.Guest
	}{
		"garbage":               {ample, "header", below([]byte("Segmentation fault\n"))},
		"endless pings":         {ample, "header", below(muxHeader(ping, syn, 0, 0))},
		"going away":            {ample, "header", below(muxHeader(goAway, 0, 0, 0))},
		"the host's stream ids": {ample, "header", below(muxHeader(windowUpdate, syn, 99, 0))},
		"data past the window":  {ample, "", below(muxHeader(data, 0, 3, 1<<31))},
		"data for no stream":    {brief, "stood still", below(muxFrame(0, 1<<30, make([]byte, 1<<10)))},
		"an oversized frame":    {ample, "over the limit", within(nil, []byte{byte(wire.Message), 0xff, 0xff, 0xff, 0xff})},
		"unknown frames":        {ample, "stray frame", within(nil, frame(99, "?"))},
		"empty frames":          {ample, "stray frame", within(nil, frame(wire.Data, ""))},
		"data with no reply":    {ample, "stray frame", within(nil, frame(wire.Data, "?"))},
		"a reply of no JSON":    {ample, "the reply", within(nil, frame(wire.Message, "?"))},
		"hanging up":            {ample, "unexpected EOF", wiretest.Serve(func(wiretest.Op) {})},
		"never answering":       {brief, "stood still", wiretest.Serve(func(op wiretest.Op) { <-op.Stream.Session().CloseChan() })},
		"half a frame": {brief, "stood still", withConn(func(conn net.Conn, op wiretest.Op) {
			_, _ = conn.Write(muxHeader(data, 0, op.Stream.StreamID(), 1<<10))
			<-op.Stream.Session().CloseChan()
		})},
		"never reading": {brief, "stood still", func(conn net.Conn) {
			c := &deafConn{Conn: conn}
			wiretest.Serve(func(op wiretest.Op) {
				c.deaf.Store(true)
				<-op.Stream.Session().CloseChan()
			})(c)
		}},
		"endless streams": {ample, "connections open", withConn(func(conn net.Conn, _ wiretest.Op) {
			id, body := uint32(0), make([]byte, 64<<10)
			endless(conn, func() []byte { id += 2; return muxFrame(syn, id, body) })
		})},
	} {
		t.Run(name, func(t *testing.T) {
			defer watch(t, neighbour)()
			for _, use := range uses {
				box := startWithin(t, c.guest, c.stallTimeout)
				stop := serveGateway(box)
				if err := use(t.Context(), t, box); !errors.Is(err, sandbox.ErrLost) || !ended(box) {
					t.Errorf("got %v, want a sandbox that is lost", err)
				}
				box.Freeze(t.Context())()
				stop()
				tb.Contains(t, "the cause", fmt.Sprint(box.Close()), c.cause)
			}
		})
	}

	t.Run("an endless file", func(t *testing.T) {
		defer watch(t, neighbour)()
		box := tb.Must(sandbox.Start(t.Context(), within(begun, frame(wire.Data, "?")), sandbox.Spec{}))(t)
		content, err := box.ReadFile(t.Context(), "a", 100)
		tb.Equal(t, "bytes read", len(content), 100)
		tb.Contains(t, "the errors", fmt.Sprint(err, box.Close()), sandbox.ErrLost.Message, "size")
	})

	t.Run("endless output that no kill stops", func(t *testing.T) {
		defer watch(t, neighbour)()
		guest := wiretest.Serve(func(op wiretest.Op) {
			if op.Op == wire.Start {
				_, _ = op.Stream.Write(begun)
				endless(op.Stream, func() []byte { return frame(wire.Data, strings.Repeat("?", 1<<10)) })
			}
		})
		box := startWithin(t, guest, 5*time.Second)
		defer box.Close()
		ctx, cancel := context.WithCancel(t.Context())
		p := tb.Must(box.Start(ctx, sandbox.Command{Args: []string{"yes"}}))(t)
		cancel()
		if _, err := p.Wait(); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the context's error", err)
		}
	})

	t.Run("silence from the start", func(t *testing.T) {
		_, err := sandbox.StartWithin(t.Context(), wiretest.Guest(func(net.Conn) {}), sandbox.Spec{}, brief)
		tb.Contains(t, "the error", fmt.Sprint(err), "stood still")
	})

	t.Run("a huge error", func(t *testing.T) {
		box := tb.Start(t, wiretest.Serve(func(op wiretest.Op) {
			op.Reply(wire.Failure(errors.New("open " + strings.Repeat("日", 1<<20) + ": no")))
		}), sandbox.Spec{})
		_, err := box.Open(t.Context(), "a")
		if tb.Contains(t, "the error", err.Error(), "open 日", "日…日", "日: no"); len(err.Error()) > 2<<10 {
			t.Errorf("the error has %d bytes", len(err.Error()))
		}
	})

	t.Run("a huge request is the caller's fault", func(t *testing.T) {
		_, err := neighbour.Open(t.Context(), strings.Repeat("a", 5<<20))
		tb.Equal(t, "refused as too long", errors.Is(err, syscall.E2BIG), true)
		tb.Equal(t, "afterwards", tb.Shell(t, neighbour, "echo fine"), "fine\n")
	})
}

// watch keeps the neighbour at work, and the host's memory and goroutines in view, until stop is called.
func watch(t *testing.T, neighbour *sandbox.Sandbox) (stop func()) {
	var watching sync.WaitGroup
	var stopped atomic.Bool
	runtime.GC()
	before := runtime.NumGoroutine()
	watching.Go(func() {
		for last := false; !last; {
			last = stopped.Load()
			var out bytes.Buffer
			if _, err := neighbour.Run(t.Context(), sandbox.Command{Args: []string{"echo", "fine"}, Stdout: &out}); err != nil || out.String() != "fine\n" {
				t.Errorf("the neighbour printed %q, %v", &out, err)
				return
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			if n := runtime.NumGoroutine() - before; memory.HeapAlloc > maxHeap || n > maxGoroutines {
				t.Errorf("the host has %d MiB, and %d goroutines more", memory.HeapAlloc>>20, n)
				return
			}
		}
	})
	return func() {
		stopped.Store(true)
		watching.Wait()
		tb.Eventually(t, "the goroutines have ended", func() bool { return runtime.NumGoroutine() <= before })
	}
}
