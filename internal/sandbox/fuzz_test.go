package sandbox_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest/wire"
	"github.com/berth/berth/internal/sandbox/guest/wire/wiretest"
	tb "github.com/berth/berth/internal/testbed"
)

// The types and flags of yamux's frames.
const (
	data, windowUpdate, ping, goAway = 0, 1, 2, 3
	syn, ack, fin, rst               = 1, 2, 4, 8
)

func muxHeader(kind byte, flags uint16, stream, length uint32) []byte {
	be := binary.BigEndian
	return be.AppendUint32(be.AppendUint32(be.AppendUint16([]byte{0, kind}, flags), stream), length)
}

func muxFrame(flags uint16, stream uint32, body []byte) []byte {
	return append(muxHeader(data, flags, stream, uint32(len(body))), body...)
}

func frame(kind wire.Kind, payload string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(payload))), payload...)
}

// uses are the operations that return an error. Each fails the test on a result that cannot be true.
var uses = []func(context.Context, *testing.T, *sandbox.Sandbox) error{
	func(ctx context.Context, t *testing.T, box *sandbox.Sandbox) error {
		content, err := box.ReadFile(ctx, "a", 100)
		if len(content) > 100 {
			t.Errorf("read %d bytes, past the limit", len(content))
		}
		return err
	},
	func(ctx context.Context, _ *testing.T, box *sandbox.Sandbox) error {
		return box.WriteFile(ctx, "a", strings.NewReader("hi"), 0)
	},
	func(ctx context.Context, t *testing.T, box *sandbox.Sandbox) error {
		code, err := box.Run(ctx, sandbox.Command{Args: []string{"true"}})
		if code < 0 || code > 255 {
			t.Errorf("the exit code is %d", code)
		}
		return err
	},
	func(ctx context.Context, t *testing.T, box *sandbox.Sandbox) error {
		return box.Follow(ctx, func(changes sandbox.Changes) error {
			for name := range changes.Exists {
				if !filepath.IsLocal(name) {
					t.Errorf("%q is not in the workspace", name)
				}
			}
			return nil
		})
	},
}

// FuzzGuest answers an operation with any bytes at all, and puts noise on the connection below it.
func FuzzGuest(f *testing.F) {
	done := frame(wire.Message, `{}`)
	f.Add(uint8(0), slices.Concat(frame(wire.Message, `{"Size":2}`), frame(wire.Data, "hi"), done), []byte{})
	f.Add(uint8(0), slices.Concat(frame(wire.Message, `{"Size":-1}`), done), []byte{})
	f.Add(uint8(1), frame(wire.Message, `{"Error":{"Message":"`+strings.Repeat("日", 400)+`","Errno":2}}`), []byte{})
	f.Add(uint8(2), slices.Concat(frame(wire.Message, `{"PID":2}`), frame(wire.Stderr, "a"), frame(wire.Message, `{"ExitCode":3}`)), []byte{})
	f.Add(uint8(1), done, slices.Concat(muxFrame(syn, 2, []byte("GET")), muxHeader(windowUpdate, fin, 2, 9), muxHeader(windowUpdate, rst, 3, 0)))
	f.Add(uint8(2), done, slices.Concat(muxFrame(ack, 3, done), muxHeader(windowUpdate, syn, 5, 0)))
	f.Add(uint8(0), done, slices.Concat(muxHeader(ping, syn, 0, 0), muxHeader(goAway, 0, 0, 0)))
	f.Add(uint8(3), slices.Concat(done, frame(wire.Data, `{"Reset":true}`), frame(wire.Data, `{"Exists":{"../a":true}}`)), []byte{})
	f.Fuzz(func(t *testing.T, which uint8, answer, noise []byte) {
		guest := withConn(func(conn net.Conn, op wiretest.Op) {
			if op.Op != wire.Stdin {
				_, _ = io.Copy(conn, bytes.NewReader(noise))
				_, _ = op.Stream.Write(answer)
			}
		})
		box := startWithin(t, guest, 50*time.Millisecond)
		defer serveGateway(box)()
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond) // A process may take for ever.
		defer cancel()
		err := uses[int(which)%len(uses)](ctx, t, box)
		switch inside, ok := errors.AsType[*sandbox.Error](err); {
		case ok:
			if len(inside.Message) > 2<<10 || !utf8.ValidString(inside.Message) {
				t.Errorf("the error is passed on as %.2000q", inside.Message)
			}
		case errors.Is(err, sandbox.ErrLost):
			tb.Equal(t, "a lost sandbox has ended", ended(box), true)
		case err != nil && !errors.Is(err, context.DeadlineExceeded):
			t.Errorf("the error is %#v", err)
		}
	})
}

// withConn is [wiretest.Serve] for a handler that also writes below yamux.
func withConn(handle func(net.Conn, wiretest.Op)) wiretest.Guest {
	return func(conn net.Conn) { wiretest.Serve(func(op wiretest.Op) { handle(conn, op) })(conn) }
}

// serveGateway hangs up on each connection, until stop ends the sandbox.
func serveGateway(box *sandbox.Sandbox) (stop func()) {
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := box.Gateway().Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	})
	return func() {
		_ = box.Close()
		serving.Wait()
	}
}

func ended(box *sandbox.Sandbox) bool {
	select {
	case <-box.Done():
		return true
	default:
		return false
	}
}
