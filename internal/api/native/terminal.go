package native

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/handle"
)

// shell keeps the sandbox's PATH, which /etc/profile would replace.
const shell = `exec bash --rcfile <(echo 'kept=$PATH; for f in /etc/profile ~/.bashrc; do [ -r $f ] && . $f; done; PATH=$kept:$PATH; unset f kept') -i`

func (s *server) terminalRoutes() []route {
	return []route{{
		pattern: "GET /v1/chats/{id}/terminal", id: "openTerminal", summary: "Open a shell on a terminal, over a WebSocket",
		handler: s.handleOnOwner(s.terminal), guard: s.socketGuard, status: http.StatusSwitchingProtocols,
		params: []*huma.Param{param("query", "cols", "integer", "By default, 80."), param("query", "rows", "integer", "By default, 24.")},
	}}
}

// socketGuard also takes the key or token from a subprotocol, since a browser can set no header on a WebSocket.
func (s *server) socketGuard(next api.Handler) api.Handler {
	next = s.Scoped(berth.ScopeTerminal)(next)
	return func(w http.ResponseWriter, r *http.Request) error {
		for offer := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
			encoded, ok := strings.CutPrefix(strings.TrimSpace(offer), "bearer.")
			if key, err := base64.RawURLEncoding.DecodeString(encoded); ok && err == nil {
				r.Header.Set("Authorization", "Bearer "+string(key))
			}
		}
		if !s.allowsOrigin(w, r) {
			return fault.Forbidden.New("origin_not_allowed", "This origin is not among the server's --cors-origins.")
		}
		return next(w, r)
	}
}

func (s *server) allowsOrigin(w http.ResponseWriter, r *http.Request) bool {
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	return origin == "" || strings.EqualFold(host, r.Host) ||
		strings.HasPrefix(s.PublicURL+"/", origin+"/") && host != "" ||
		w.Header().Get("Access-Control-Allow-Origin") == origin // as [api.CORS] has judged
}

func (s *server) terminal(w http.ResponseWriter, r *http.Request, h handle.Handle) error {
	cols, errCols := strconv.ParseUint(cmp.Or(r.URL.Query().Get("cols"), "80"), 10, 16)
	rows, errRows := strconv.ParseUint(cmp.Or(r.URL.Query().Get("rows"), "24"), 10, 16)
	if errCols != nil || errRows != nil || !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return fault.BadRequest("This route takes a WebSocket, with cols and rows below 65536.")
	}
	env, err := h.Env()
	if err != nil {
		return err
	}
	lease, err := h.Lease(r.Context(), fleet.Command)
	if err != nil {
		return err
	}
	defer lease.Release()
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"berth.v1"}, InsecureSkipVerify: true}) // socketGuard checked the origin.
	if err != nil {
		return nil // Accept has replied.
	}
	conn.SetReadLimit(api.MaxBody)
	ctx, hangUp := context.WithCancelCause(r.Context())
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer hangUp(nil)

	env["TERM"] = "xterm-256color"
	out := socketWriter{conn, api.ClientTimeout(r)}
	proc, err := lease.Start(ctx, sandbox.Command{
		Args: []string{"bash", "-c", shell}, Env: env, Dir: h.EnsureDir(ctx, lease.Sandbox), Stdout: out,
		Terminal: &sandbox.Size{Cols: uint16(cols), Rows: uint16(rows)},
	})
	var code int
	if err == nil {
		// A read that is cancelled closes the socket, and the last frame is yet to be sent.
		tasks.Go(func() { hangUp(readKeys(context.WithoutCancel(ctx), conn, proc)) })
		tasks.Go(func() { hangUp(ping(ctx, conn, api.KeepAlive(r), out.timeout)) })
		code, err = proc.Wait()
	}
	err = h.Explain(r.Context(), err)
	switch _, unsent := errors.AsType[*net.OpError](err); {
	case errors.Is(err, sandbox.ErrLost):
		err = fault.Failed.New("sandbox_lost", "The sandbox has stopped: its chat was rewound or deleted, it reached a limit, or the server is stopping.")
	case unsent || errors.Is(err, context.Canceled) && r.Context().Err() == nil: // The client has hung up.
		_ = conn.CloseNow()
		return nil
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), out.timeout)
	defer cancel()
	_ = wsjson.Write(closing, conn, ending(r, code, err))
	_ = conn.Close(websocket.StatusNormalClosure, "")
	return nil
}

// readKeys passes on the client's input and sizes, until it hangs up.
func readKeys(ctx context.Context, conn *websocket.Conn, proc *sandbox.Process) error {
	for {
		kind, data, err := conn.Read(ctx)
		if err != nil {
			return context.Canceled
		}
		if kind == websocket.MessageBinary {
			_, _ = proc.Stdin.Write(data) // If the shell is gone, Wait says so.
			continue
		}
		var frame struct {
			Type string
			sandbox.Size
		}
		if safejson.Unmarshal(data, &frame) != nil || frame.Type != "resize" {
			return fault.BadRequest(`A text frame must be {"type": "resize", "cols": N, "rows": N}.`)
		}
		_ = proc.Resize(frame.Size)
	}
}

// ping keeps proxies from closing an idle socket, and returns when the peer does not answer.
func ping(ctx context.Context, conn *websocket.Conn, interval, timeout time.Duration) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
		wait, cancel := context.WithTimeout(ctx, timeout)
		err := conn.Ping(wait)
		cancel()
		if err != nil {
			return context.Canceled
		}
	}
}

// A socketWriter sends binary frames, and blocks while the client is slow to read.
type socketWriter struct {
	conn    *websocket.Conn
	timeout time.Duration
}

func (w socketWriter) Write(p []byte) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), w.timeout)
	defer cancel()
	return len(p), w.conn.Write(ctx, websocket.MessageBinary, p)
}
