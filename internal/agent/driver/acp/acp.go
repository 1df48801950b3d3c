// Package acp is a client of version 1 of the Agent Client Protocol, as a [driver.Session].
//
// It uses only what the protocol has and an agent advertises, and a few customs of agents where the protocol is silent,
// such as the keys of a command's input. What one agent alone needs goes in its driver's [Quirks].
package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

const (
	protocolVersion = 1
	authRequired    = -32000 // the code of an error

	// mcpFailedMethod is the notification by which a script of berth's in the agent reports a server's failure.
	mcpFailedMethod = "_berth/mcp_failed"
)

// An Agent is what a driver knows of its CLI beyond what that says itself.
type Agent struct {
	Name string
	// Servers are the MCP servers of [driver.PrepareMCP], and ToSend those of them that its config does not have.
	Servers, ToSend []driver.MCPServer
	// Instructions are those that it has been given in no other way.
	Instructions string
	// AuthMethod is the one to use if it demands authentication. By default that is the one for an API key.
	AuthMethod string
	// AlwaysAsks says that its driver makes it ask and obey, so a call that it ends without approval has not run.
	AlwaysAsks bool
	// Quirks, if set, is called before each prompt, which it may change.
	Quirks func(context.Context, *Turn, *driver.Prompt) (Quirks, error)
}

// A Session implements [driver.Session].
type Session struct {
	driver.RPC
	agent Agent
	box   *sandbox.Sandbox
	opts  driver.Options
	id    string
	can   capabilities
	mcp   driver.MCPStatus
	state settings

	notices      []event.Notice // for the next turn
	uninstructed bool           // The next prompt must carry the instructions.
	untold       []string       // denials whose reasons the model has not been given
}

type capabilities struct {
	LoadSession         bool
	PromptCapabilities  struct{ Image bool }
	MCPCapabilities     struct{ HTTP bool }
	SessionCapabilities struct{ Resume, SystemPrompt *struct{} }
}

type authMethod struct{ ID, Name, Type string }

// Open opens the session of opts in a CLI that has been launched, and calls setUp, if that is set. If either fails, it kills the CLI.
func Open(ctx context.Context, box *sandbox.Sandbox, proc *driver.Process, agent Agent, opts driver.Options, setUp func(*Session) error) (driver.Session, error) {
	s := &Session{
		RPC: driver.RPC{Process: proc}, agent: agent, box: box, opts: opts, id: opts.Session,
		mcp: driver.MCPStatus{Servers: agent.Servers, Diagnostics: opts.Diagnostics},
	}
	s.RefuseWhileIdle()
	s.Watch(mcpFailedMethod, func(params json.RawMessage) {
		var failure struct{ Name, Error string }
		if safejson.Unmarshal(params, &failure) == nil {
			s.mcp.Fail(failure.Name, failure.Error)
		}
	})
	err := s.open(ctx)
	if err == nil && setUp != nil {
		err = setUp(s)
	}
	if err != nil {
		proc.Kill()
		return nil, err
	}
	return s, nil
}

// ID implements [driver.Session].
func (s *Session) ID() string { return s.id }

func (s *Session) open(ctx context.Context) error {
	methods, err := s.initialize(ctx)
	if err != nil {
		return err
	}
	method, params := "session/new", s.sessionParams()
	switch {
	case s.id == "":
	case s.can.SessionCapabilities.Resume != nil:
		method = "session/resume"
	case s.can.LoadSession:
		method = "session/load" // Call drops the history that this replays.
	default:
		return fmt.Errorf("%w: %s keeps no sessions", driver.ErrNoSession, s.agent.Name)
	}
	var opened struct {
		SessionID string
		settings
	}
	err = s.Call(ctx, method, params, &opened)
	if id := s.authMethod(methods); driver.RefusalCode(err) == authRequired && id != "" {
		if err := s.Call(ctx, "authenticate", driver.Object{"methodId": id}, nil); err != nil {
			return driver.Refused(s.agent.Name, err)
		}
		err = s.Call(ctx, method, params, &opened)
	}
	if err != nil {
		return driver.OpenError(s.agent.Name, s.opts, err)
	}
	if s.state = opened.settings; s.id == "" {
		s.id = opened.SessionID
	}
	if s.id == "" {
		return driver.Failed(s.agent.Name, "it gave its new session no id.")
	}
	return nil
}

// initialize offers no files or terminals, since the agent has the sandbox's own.
func (s *Session) initialize(ctx context.Context) ([]authMethod, error) {
	var agreed struct {
		ProtocolVersion   int
		AgentCapabilities capabilities
		AuthMethods       []authMethod
	}
	offer := driver.Object{"session": driver.Object{"compaction": driver.Object{}, "notices": driver.Object{}}}
	if err := s.Call(ctx, "initialize", driver.Object{"protocolVersion": protocolVersion, "clientCapabilities": offer}, &agreed); err != nil {
		return nil, driver.Refused(s.agent.Name, err)
	}
	if agreed.ProtocolVersion != protocolVersion {
		return nil, driver.Failed(s.agent.Name, fmt.Sprintf("it speaks version %d of ACP, and berth speaks %d.", agreed.ProtocolVersion, protocolVersion))
	}
	s.can = agreed.AgentCapabilities
	return agreed.AuthMethods, nil
}

// authMethod returns the id of one that needs no person, or "".
func (s *Session) authMethod(methods []authMethod) string {
	if s.agent.AuthMethod != "" {
		return s.agent.AuthMethod
	}
	methods = slices.DeleteFunc(methods, func(m authMethod) bool { return m.Type == "terminal" })
	for _, m := range methods {
		if len(methods) == 1 || strings.Contains(strings.ToLower(m.ID+m.Name), "key") {
			return m.ID
		}
	}
	return ""
}

func (s *Session) sessionParams() driver.Object {
	params := driver.Object{"cwd": s.opts.WorkDir(), "mcpServers": s.servers()}
	if s.id != "" {
		params["sessionId"] = s.id
	}
	switch {
	case s.agent.Instructions == "":
	case s.can.SessionCapabilities.SystemPrompt != nil:
		params["systemPrompt"] = driver.Object{"mode": "append", "content": []driver.Object{{"type": "text", "text": s.agent.Instructions}}}
	default:
		s.uninstructed = true
	}
	return params
}

func (s *Session) servers() []driver.Object {
	list, none := []driver.Object{}, []string{}
	for _, server := range s.agent.ToSend {
		switch {
		case server.URL == "":
			list = append(list, driver.Object{"name": server.Name, "command": server.Command, "args": none, "env": none})
		case s.can.MCPCapabilities.HTTP:
			list = append(list, driver.Object{"type": "http", "name": server.Name, "url": server.URL, "headers": none})
		default:
			s.mcp.Fail(server.Name, s.agent.Name+" takes no server at a URL")
		}
	}
	return list
}
