// Package guest is a sandbox's first process. It starts processes and reads
// and writes files for the host, reaps orphans, and forwards connections and
// DNS queries to the gateway.
//
// Its goroutines are owned by the process: when the host hangs up the guest
// exits, and the kernel ends everything else in the sandbox.
package guest

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// Command is the argument that makes the berth binary call [Main].
const Command = "__guest"

// Environ is the environment that a runtime gives the guest.
var Environ = []string{"GOMAXPROCS=2"}

// Main serves the host on standard input and output until it hangs up.
func Main() error {
	if os.Getpid() != 1 {
		return fmt.Errorf("%s is only for berth's own use, inside a sandbox", Command)
	}
	// The agent has our uid. This keeps it from our memory and our connection.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("prctl PR_SET_DUMPABLE: %w", err)
	}
	// Catch signals rather than ignore them, which children would inherit.
	signal.Notify(make(chan os.Signal, 1))
	unix.Umask(0o022)

	session, err := yamux.Server(stdio{os.Stdin, os.Stdout}, wire.MuxConfig())
	if err != nil {
		return err
	}
	if err := serveOutward(session); err != nil {
		return err
	}

	procs := newProcesses()
	for {
		stream, err := session.Accept()
		if err != nil {
			return nil //nolint:nilerr // The host closed the connection, which is how a sandbox ends.
		}
		go serve(stream, procs)
	}
}

type stdio struct {
	io.Reader
	io.Writer
}

func (stdio) Close() error { return nil }

// serve carries out one operation.
func serve(stream net.Conn, procs *processes) {
	defer stream.Close()
	conn := wire.NewConn(stream)
	var req wire.Request
	if _, payload, err := conn.Receive(); err != nil || json.Unmarshal(payload, &req) != nil {
		return
	}
	var reply wire.Reply
	switch req.Op {
	case wire.Ping:
		procs.limit(req.MaxProcesses)
	case wire.Freeze:
		reply = wire.Failure(freeze(conn))
	case wire.Start:
		reply = procs.run(conn, req)
	case wire.Stdin:
		procs.copyStdin(req.PID, stream)
		return
	case wire.Feed:
		reply = procs.feed(req.PID, req.Input)
	case wire.Ports:
		reply.Ports = listening()
	case wire.Dial:
		dial(conn, stream, req.Host, req.Port)
		return
	case wire.Read:
		reply = wire.Failure(readFile(conn, req.Path, req.Versioned))
	case wire.Write:
		reply = wire.Failure(writeFile(conn, req))
	case wire.Create:
		reply = createFile(conn, req)
	case wire.Remove:
		reply = wire.Failure(os.Remove(req.Path))
	case wire.Resolve:
		reply = resolve(req.Path)
	case wire.List:
		reply = wire.Failure(listDir(conn, req.Path))
	case wire.Watch:
		reply = wire.Failure(watch(conn))
	case wire.Unpack, wire.Delete, wire.Rename:
		reply = wire.Failure(runChange(conn, req))
	default:
		reply = wire.Failure(fmt.Errorf("unknown operation %q", req.Op))
	}
	_ = conn.SendMessage(reply) // A failure means that the host is gone.
	_ = stream.Close()
	_, _ = io.Copy(io.Discard, stream) // Never leave the host blocked in a write.
}
