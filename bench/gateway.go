package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/scripted"
)

//go:embed gateway.js
var firstByteScript string

// gatewayPaths are where each CLI's API is, below the gateway.
var gatewayPaths = map[string]string{"codex": "/openai", "gemini": "/google", "claude": "/anthropic"}

// gatewayCost compares the first byte of a model's reply in a sandbox, during a traced turn, with that of the same request on the host.
func gatewayCost(ctx context.Context, r *rig, cli bareCLI) (_ []row, err error) {
	model := &replayer{held: make(chan heldCall, 1), release: make(chan struct{})}
	server := httptest.NewServer(model)
	defer server.Close()
	traced, err := newRig(ctx, r.binary, r.rounds, r.flags, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL,
		"OPENAI_BASE_URL="+server.URL+"/v1", "GOOGLE_GEMINI_BASE_URL="+server.URL, "ANTHROPIC_BASE_URL="+server.URL)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err = errors.Join(err, traced.close()); err == nil && !model.traced.Load() {
			err = errors.New("the server has exported no trace")
		}
	}()
	chat, err := traced.NewChat(ctx, cli.chatOptions())
	if err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() {
		_, err := timeTurn(ctx, chat, "TEXT", time.Now())
		ended <- err
	}()
	var call heldCall
	select {
	case call = <-model.held:
	case err := <-ended:
		return nil, errors.Join(errors.New("the turn ended with no request of a CLI's size"), err)
	}

	inside := func() (float64, error) {
		return call.time(sandbox.GatewayURL+gatewayPaths[cli.Name], func(args []string, stdin io.Reader, stdout io.Writer) error {
			_, err := chat.Exec(ctx, berth.Command{Cmd: "node", Args: args}, berth.Stdio{Stdin: stdin, Stdout: stdout, Stderr: os.Stderr})
			return err
		})
	}
	outside := func() (float64, error) {
		return call.time(server.URL, func(args []string, stdin io.Reader, stdout io.Writer) error {
			cmd := exec.CommandContext(ctx, "node", args...)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, os.Stderr
			return cmd.Run()
		})
	}
	result := row{
		work:     fmt.Sprintf("a model's first byte through the gateway, traced; %s's request of %d kB", cli.Name, len(call.Body)/1000),
		baseline: "straight to the model, outside", margin: 1,
	}
	err = result.alternate(r.rounds, inside, outside)
	close(model.release)
	return []row{result}, errors.Join(err, <-ended)
}

// A heldCall is a CLI's request to its model, as gateway.js reads it.
type heldCall struct {
	Path   string
	Header http.Header
	Body   string
}

// time has node run gateway.js, and returns what that has measured.
func (c heldCall) time(baseURL string, node func(args []string, stdin io.Reader, stdout io.Writer) error) (float64, error) {
	input, _ := json.Marshal(c)
	var output strings.Builder
	if err := node([]string{"-e", firstByteScript, baseURL}, bytes.NewReader(input), &output); err != nil {
		return 0, err
	}
	return strconv.ParseFloat(output.String(), 64)
}

// A replayer is a model and a collector. It holds a CLI's first large request, which keeps that turn running, and gives
// every later one the same reply at once.
type replayer struct {
	scripted.Model
	held    chan heldCall
	release chan struct{}
	reply   atomic.Pointer[httptest.ResponseRecorder]
	traced  atomic.Bool
}

func (m *replayer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/v1/traces":
		m.traced.Store(true)
		return
	case r.ContentLength < 10_000:
		m.Model.ServeHTTP(w, r)
		return
	case m.reply.Load() == nil:
		m.hold(r)
	}
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", m.reply.Load().Header().Get("Content-Type"))
	_, _ = w.Write(m.reply.Load().Body.Bytes())
}

func (m *replayer) hold(r *http.Request) {
	var body strings.Builder
	copied, reply := r.Clone(r.Context()), httptest.NewRecorder()
	copied.Body = io.NopCloser(io.TeeReader(r.Body, &body))
	m.Model.ServeHTTP(reply, copied)
	m.reply.Store(reply)
	m.held <- heldCall{r.URL.RequestURI(), r.Header, body.String()}
	select {
	case <-m.release:
	case <-r.Context().Done():
	}
}
