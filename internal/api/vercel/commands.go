package vercel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"syscall"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/runes"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/standalone"
)

// ndjson is the streams' media type. It has no charset, since the SDK compares the whole header.
const ndjson = "application/x-ndjson"

func wireCommand(r *http.Request, c *standalone.Command) object {
	return object{"command": object{
		"id": c.ID, "sandboxId": r.PathValue("id"), "name": c.Args[0], "args": c.Args[1:], "cwd": c.Dir,
		"startedAt": c.StartedAt.UnixMilli(), "exitCode": c.ExitCode(),
	}}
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

func (s *server) run(w http.ResponseWriter, r *http.Request) error {
	var q struct {
		Command, Cwd string
		Args         []string
		Env          map[string]string
		Wait         bool
		Sudo         bool // Every command is the sandbox's root.
	}
	if err := readBody(w, r, &q); err != nil {
		return err
	}
	cmd := sandbox.Command{Args: append([]string{q.Command}, q.Args...), Env: q.Env, Dir: inside(cwd, q.Cwd)}
	c, err := s.Sandboxes.Run(r.Context(), r.PathValue("id"), cmd)
	if err != nil {
		return err
	}
	if !q.Wait {
		return api.Reply(w, wireCommand(r, c), nil)
	}
	out := api.OpenStream(w, r, ndjson)
	defer out.Close()
	_ = sendASCII(out, wireCommand(r, c))
	select {
	case <-c.Done():
		_ = sendASCII(out, wireCommand(r, c))
	case <-r.Context().Done():
		c.Kill()
	}
	return nil
}

func (s *server) withCommand(h func(http.ResponseWriter, *http.Request, *standalone.Command) error) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		c, err := s.Sandboxes.Command(r.Context(), r.PathValue("id"), r.PathValue("cmd"))
		if err != nil {
			return err
		}
		return h(w, r, c)
	}
}

func (s *server) getCommand(w http.ResponseWriter, r *http.Request, c *standalone.Command) error {
	if r.URL.Query().Get("wait") != "true" {
		return api.Reply(w, wireCommand(r, c), nil)
	}
	out := api.OpenStream(w, r, "application/json") // which may begin with blank lines
	defer out.Close()
	select {
	case <-c.Done():
		_ = sendASCII(out, wireCommand(r, c))
	case <-r.Context().Done():
	}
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

// logs sends a command's output as text, from its start to its end.
func (s *server) logs(w http.ResponseWriter, r *http.Request, c *standalone.Command) error {
	out := api.OpenStream(w, r, ndjson)
	defer out.Close()
	partial := make(map[string][]byte) // the start of a character, by stream
	for chunk, err := range c.Output.Follow(r.Context()) {
		if err != nil {
			f := api.Explain(r, err)
			_ = sendASCII(out, object{"stream": "error", "data": object{"code": f.Code, "message": f.Message}})
			return nil
		}
		name := "stdout"
		if chunk.Stderr {
			name = "stderr"
		}
		var text []byte
		if text, partial[name] = runes.CutPartial(append(partial[name], chunk.Data...)); len(text) > 0 {
			_ = sendASCII(out, object{"stream": name, "data": string(text)}) // A client that has gone ends the context.
		}
	}
	for name, rest := range partial {
		if len(rest) > 0 {
			_ = sendASCII(out, object{"stream": name, "data": string(rest)})
		}
	}
	return nil
}

// sendASCII sends a line with no byte above 127. The SDK decodes each piece of
// a stream by itself, and would break a character that lies across two.
func sendASCII(out *api.Stream, v object) error {
	text, err := json.Marshal(v)
	line := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r < utf8.RuneSelf {
			line = append(line, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return cmp.Or(err, out.Send(append(line, '\n')))
}
