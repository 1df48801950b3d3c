package vercel

import (
	"context"
	"errors"
	"net/http"
	"path"
	"syscall"
	"time"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/standalone"
)

// reconnectGrace is how long a command that was waited for outlives its client's connection. The SDK closes that to
// cancel the command, but from version 3 it also comes back after a break, within 3 seconds.
const reconnectGrace = 5 * time.Second

func wireCommand(r *http.Request, c *standalone.Command) object {
	wire := object{
		"id": c.ID, "sandboxId": r.PathValue("id"), "sessionId": r.PathValue("id"), "name": c.Args[0], "args": c.Args[1:], "cwd": c.Dir,
		"startedAt": c.StartedAt.UnixMilli(), "exitCode": nil,
	}
	if exit := c.Exit(); exit != nil {
		wire["exitCode"], wire["durationMs"] = exit.Code, exit.Took.Milliseconds()
	}
	return object{"command": wire}
}

// inside resolves a path against dir, as the SDK expects. It leaves ".." for the guest to resolve, since only the guest can see symlinks.
func inside(dir, name string) string {
	switch {
	case name == "":
		return dir
	case path.IsAbs(name):
		return name
	}
	return dir + "/" + name
}

type runRequest struct {
	Command, Cwd string
	Args         []string
	Env          map[string]string
	Timeout      float64
	AttachStdin  bool
	Wait, Logs   bool
	Sudo         bool // Every command is the sandbox's root.
}

func (q runRequest) params(r *http.Request) (p standalone.RunParams, err error) {
	if q.Command == "find" && len(q.Args) > 0 && q.Args[0] == cwd { // fs.readdir runs this, and find enters a link only if it ends in a slash.
		q.Args[0] += "/"
	}
	p.Command = sandbox.Command{Args: append([]string{q.Command}, q.Args...), Env: q.Env, Dir: inside(cwd, q.Cwd)}
	if p.Input = q.AttachStdin; q.Timeout != 0 {
		p.Timeout, err = duration("timeoutMs", q.Timeout)
	}
	switch {
	case q.Wait && isV1(r):
		p.Unattended = time.Millisecond
	case q.Wait:
		p.Unattended = reconnectGrace
	}
	return p, err
}

func (s *server) run(w http.ResponseWriter, r *http.Request) error {
	var q runRequest
	if err := readBody(w, r, &q); err != nil {
		return err
	}
	params, err := q.params(r)
	if err != nil {
		return err
	}
	c, err := s.Sandboxes.Run(r.Context(), r.PathValue("id"), params)
	if err != nil {
		return err
	}
	if !q.Wait {
		return api.Reply(w, wireCommand(r, c), nil)
	}
	defer c.Attend()()
	out := api.OpenStream(w, r, ndjson)
	defer out.Close()
	if _ = sendASCII(out, wireCommand(r, c)); q.Logs {
		sendOutput(out, r, c)
	}
	sendExit(out, r, c)
	return nil
}

func sendExit(out *api.Stream, r *http.Request, c *standalone.Command) {
	select {
	case <-c.Done():
		_ = sendASCII(out, wireCommand(r, c))
	case <-r.Context().Done():
	}
}

func (s *server) withCommand(h func(http.ResponseWriter, *http.Request, *standalone.Command) error) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		c, err := s.Sandboxes.Command(r.Context(), r.PathValue("id"), r.PathValue("cmd"))
		if err != nil {
			return err
		}
		defer c.Attend()()
		return h(w, r, c)
	}
}

func getCommand(w http.ResponseWriter, r *http.Request, c *standalone.Command) error {
	if r.URL.Query().Get("wait") != "true" {
		return api.Reply(w, wireCommand(r, c), nil)
	}
	out := api.OpenStream(w, r, "application/json") // which may begin with blank lines
	defer out.Close()
	sendExit(out, r, c)
	return nil
}

func kill(w http.ResponseWriter, r *http.Request, c *standalone.Command) error {
	q := struct{ Signal int }{int(syscall.SIGTERM)}
	if err := readBody(w, r, &q); err != nil {
		return err
	}
	if q.Signal < 0 || q.Signal > 64 {
		return fault.BadRequest("signal must be from 0 to 64.")
	}
	c.Signal(syscall.Signal(q.Signal))
	return api.Reply(w, wireCommand(r, c), nil)
}

// writeInput answers 504 if the command is too slow to read. The SDK then repeats the write, for as long as bytesWritten rises.
func writeInput(w http.ResponseWriter, r *http.Request, c *standalone.Command) error {
	var q standalone.InputWrite
	if err := readBody(w, r, &q); err != nil {
		return err
	}
	patience := api.ClientTimeout(r) / 2
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	err := c.Input.Write(ctx, q)
	if errors.Is(err, context.DeadlineExceeded) {
		stalled := wireError(fault.Unavailable.New("command_stdin_timeout", "The command has not read its input within %s.", patience))
		stalled["bytesWritten"] = c.Input.Written()
		return api.WriteJSON(w, http.StatusGatewayTimeout, object{"error": stalled})
	}
	wire := wireCommand(r, c)
	wire["bytesWritten"] = c.Input.Written()
	return api.Reply(w, wire, err)
}
