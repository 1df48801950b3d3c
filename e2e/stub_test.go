package e2e

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// A stub is the driver of a small agent that is written here, and starts in milliseconds. It answers to a real CLI's
// name, so that the same requests suit both, but always speaks Anthropic's API. Its process in the sandbox only
// waits. Its calls to the model, its tools and its session's file are all in the sandbox, as a real CLI's are.
type stub struct{ name, source string }

// stubPackage returns an npm package with the stubs' one program.
func stubPackage() []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	_ = w.AddFS(fstest.MapFS{ // A buffer takes all.
		"package/package.json": {Data: []byte(`{"name": "stub", "version": "1.0.0"}`), Mode: 0o644},
		"package/stub":         {Data: []byte("#!/bin/sh\nexec cat\n"), Mode: 0o755},
	})
	_, _ = w.Close(), zipped.Close()
	return archive.Bytes()
}

func (d stub) home() string { return sandbox.Home + "/." + d.name }

func (d stub) config() driver.MCPConfig {
	return driver.MCPConfig{CLI: d.name, Path: d.home() + "/config.json", Key: "mcpServers"}
}

func (d stub) Info() driver.Info {
	return driver.Info{
		Name: d.name, Title: d.name, API: model.Anthropic, Lacks: []driver.Feature{driver.Compaction, driver.Steering},
		Package: "stub", Version: d.source, Executable: "stub/stub",
		Files:            map[string]string{d.config().Path: d.config().Default(object{})},
		InstructionsFile: d.home() + "/AGENTS.md", HomeVar: "STUB_HOME",
		SessionFiles: func(id string) []string { return []string{d.home() + "/sessions/" + id} },
	}
}

type stubSession struct {
	*driver.Process
	id, file string
	box      *sandbox.Sandbox
	opts     driver.Options
	system   string
	history  []object
	effort   event.Effort // of the turn
	servers  map[string]*mcp.ClientSession
}

func (d stub) Start(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) (_ driver.Session, err error) {
	opts.Model = cmp.Or(opts.Model, stubModel(d.name))
	s := &stubSession{id: cmp.Or(opts.Session, unique()), box: box, opts: opts, system: opts.Instructions, servers: make(map[string]*mcp.ClientSession)}
	s.file = d.Info().SessionFiles(s.id)[0]
	if opts.Session != "" {
		if text, err := box.ReadFile(ctx, s.file, 1<<30); err != nil || json.Unmarshal(text, &s.history) != nil {
			return nil, cmp.Or(context.Cause(ctx), driver.ErrNoSession)
		}
	}
	for _, path := range []string{d.Info().InstructionsFile, "AGENTS.md"} {
		text, _ := box.ReadFile(ctx, path, 1<<20) // Most sandboxes have neither.
		s.system += "\n" + string(text)
	}
	if s.Process, err = driver.Launch(ctx, box, d.name, nil, nil, opts); err != nil {
		return nil, err
	}
	prepared, err := driver.PrepareMCP(ctx, box, d.config(), opts)
	for _, server := range prepared.Servers {
		if err == nil && server.URL == "" {
			if failure := s.connect(ctx, server); server.Required {
				err = failure
			}
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *stubSession) connect(ctx context.Context, server driver.MCPServer) error {
	conn, err := s.pipe(ctx, server.Command)
	if err != nil {
		return err
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "stub"}, nil).Connect(ctx, &mcp.IOTransport{Reader: conn, Writer: conn}, nil)
	if err != nil {
		return errors.Join(driver.Failed("stub", fmt.Sprint(server.Name, ": ", err)), conn.Close())
	}
	s.servers[server.Name] = session
	return nil
}

// pipe returns the stdio of a program in the sandbox, which is killed when that is closed.
func (s *stubSession) pipe(ctx context.Context, args ...string) (net.Conn, error) {
	near, far := net.Pipe()
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	proc, err := s.box.Start(life, sandbox.Command{Args: args, Stdout: far})
	if err != nil {
		kill()
		return nil, err
	}
	go func() {
		_, _ = io.Copy(proc.Stdin, far)
		kill()
	}()
	go func() {
		<-proc.Done()
		_ = far.Close()
	}()
	return near, nil
}

func (s *stubSession) ID() string { return s.id }

func (s *stubSession) Close() {
	s.Process.Close()
	for _, server := range s.servers {
		_ = server.Close()
	}
}

func (s *stubSession) Turn(ctx context.Context, prompt driver.Prompt, emit func(event.Data)) (result driver.Result, err error) {
	content := prompt.Parts(func(image driver.Image) object {
		return object{"type": "image", "source": object{"type": "base64", "media_type": image.MediaType, "data": image.Base64}}
	})
	history := slices.Clone(s.history)
	s.effort = prompt.Effort
	for content != nil && err == nil {
		history = append(history, object{"role": "user", "content": content})
		var answer stubAnswer
		answer, err = s.ask(ctx, history, emit)
		for retries := 0; errors.Is(err, io.ErrUnexpectedEOF) && retries < driver.StreamRetries; retries++ {
			driver.Retrying(emit, []string{answer.id})
			answer, err = s.ask(ctx, history, emit)
		}
		history, content = append(history, object{"role": "assistant", "content": []object{answer.block()}}), nil
		if err == nil && answer.tool != "" {
			output := s.use(ctx, answer, prompt.Approve, emit)
			content = []object{{"type": "tool_result", "tool_use_id": answer.id, "content": output}}
		}
	}
	if err == nil {
		err = s.box.WriteFile(ctx, s.file, bytes.NewReader(driver.JSON(history)), 0)
	}
	switch {
	case err == nil:
		s.history, result.Remembered = history, true
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case !s.Alive():
		err = sandbox.ErrLost
	default:
		err = driver.Failed("stub", err.Error())
	}
	return result, err
}

// use runs the tool that an answer asks for, and returns what the model is told.
func (s *stubSession) use(ctx context.Context, a stubAnswer, approve driver.Approver, emit func(event.Data)) string {
	var input struct {
		Command, Content string
		Path             string `json:"file_path"`
	}
	_ = json.Unmarshal([]byte(a.text), &input) // An MCP tool's may be anything.
	tool := event.ToolStarted{ID: a.id, Name: a.tool, Kind: event.Command, Input: json.RawMessage(a.text)}
	server, name, isMCP := strings.Cut(strings.TrimPrefix(a.tool, "mcp__"), "__")
	if isMCP {
		tool.Name, tool.Kind = server+"."+name, event.MCP
	} else if a.tool == "Write" {
		tool.Kind, tool.Input = event.Edit, driver.JSON(object{"path": input.Path, "content": input.Content})
	}
	emit(tool)
	denial := make(chan string, 1)
	approve.Ask(tool, func(why string) { denial <- why })
	end := event.ToolFinished{ID: a.id, Output: <-denial}
	var err error
	switch {
	case end.Output != "":
		end.IsError = true
	case tool.Kind == event.Command:
		var out bytes.Buffer
		var code int
		code, err = s.box.Run(ctx, sandbox.Command{Args: []string{"bash", "-c", input.Command}, Env: s.opts.Env, Dir: s.opts.Dir, Stdout: &out, Stderr: &out})
		end.Output, end.ExitCode, end.IsError = out.String(), &code, code != 0
	case tool.Kind == event.Edit:
		err = s.box.WriteFile(ctx, input.Path, strings.NewReader(input.Content), 0)
	case s.servers[server] == nil:
		err = errors.New("there is no such tool")
	default:
		var called *mcp.CallToolResult
		if called, err = s.servers[server].CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: tool.Input}); err == nil {
			end.Output, end.IsError = called.Content[0].(*mcp.TextContent).Text, called.IsError
		}
	}
	if err != nil {
		end.Output, end.IsError = err.Error(), true
	}
	emit(end)
	return end.Output
}
