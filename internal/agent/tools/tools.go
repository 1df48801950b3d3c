// Package tools configures the tools that berth adds to a CLI: its own, the browser's tools, client tools and MCP servers.
package tools

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/tools/mcpserver"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/agent/tools/schema"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

// Limits. docs/tools.md states them.
const (
	MaxClientTools = 128
	maxToolSize    = 128 << 10 // of a description and a schema together
	maxToolValues  = 20_000    // in a schema, each of which may take 2 kB to compile
)

// clientServer is the MCP server that offers the client's tools.
const clientServer = "client"

// A Set is a chat's tools.
type Set struct {
	Browser *Browser `json:"browser,omitempty"`
	Client  []Client `json:"client,omitempty"`
	MCP     []Server `json:"mcp,omitempty"`
	NoShell bool     `json:"no_shell,omitempty"` // no commands and no edits
	WebMCP  bool     `json:"webmcp,omitempty"`   // the user's page may set Page
	Page    []Client `json:"page,omitempty"`

	NoServices bool `json:"no_services,omitempty"` // The agent cannot manage services.
	Questions  bool `json:"questions,omitempty"`   // The agent may ask the user, and wait.
	Skills     bool `json:"-"`                     // The agent has skills to read.
}

// OffersServices reports whether the agent has the tools for services. A service is a command.
func (s Set) OffersServices() bool { return !s.NoServices && !s.NoShell }

// clientTools returns the app's client tools, and those of the page's that have other names.
func (s Set) clientTools() []Client { return over(s.Client, s.Page) }

// Browser turns the browser's tools on.
type Browser struct {
	RelayURL *string `json:"relay_url,omitempty"` // of an outside relay
}

// A Client is a tool that the client runs.
type Client = mcpserver.Tool

// A Server is an MCP server: a command in the sandbox, or a URL that the gateway adds headers for.
type Server struct {
	Name    string            `json:"name"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// IsOwn reports whether SERVER.TOOL names one of the MCP tools that berth itself gives the agent, which need no approval.
func (s Set) IsOwn(tool string) bool {
	server, name, _ := strings.Cut(tool, ".")
	return server == clientServer || server == driver.BrowserServer && IsBrowser(name) || server == s.OwnServer()
}

// IsBrowser reports whether a name is that of one of the browser's tools.
func IsBrowser(name string) bool {
	return name == event.GetFormSnapshot || name == event.ExecuteFormActions
}

// These match the names that all three CLIs pass on unchanged, and that fit the providers' limit of 64 characters.
var (
	serverName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,39}$`)
	toolName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,49}$`)
)

// Check reports what is wrong with the set, for a chat with these variables.
func (s Set) Check(env map[string]string) error {
	return cmp.Or(s.checkBrowser(env), checkClients(s.clientTools()), checkServers(s.MCP))
}

func (s Set) checkBrowser(env map[string]string) error {
	if s.Browser == nil {
		return nil
	}
	if s.Browser.RelayURL != nil && strings.TrimSpace(*s.Browser.RelayURL) == "" {
		return fault.BadRequest("tools.browser.relayUrl is empty.")
	}
	if slices.ContainsFunc([]string{relay.URLVar, relay.SessionVar, relay.TokenVar}, func(name string) bool { _, set := env[name]; return set }) {
		if err := relay.CheckEnv(func(name string) string { return env[name] }); err != nil {
			return err
		}
	}
	if text := env[relay.HeadersVar]; text != "" && json.Unmarshal([]byte(text), new(map[string]string)) != nil {
		return fault.BadRequest("%s must be a JSON object of strings.", relay.HeadersVar)
	}
	if address := s.relayURL(env); address != "" && !isURL(address) {
		return fault.BadRequest("The relay's URL %.200q must begin with http:// or https://, and have a host and no password.", address)
	}
	return nil
}

func isURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Hostname() != "" && u.User == nil && (u.Scheme == "http" || u.Scheme == "https")
}

func checkClients(list []Client) error {
	if len(list) > MaxClientTools {
		return fault.BadRequest("tools.client has %d tools, and the limit is %d.", len(list), MaxClientTools)
	}
	var total int
	for i, tool := range list {
		values := safejson.Values(tool.InputSchema)
		switch total += values; {
		case !toolName.MatchString(tool.Name):
			return fault.BadRequest("The client tool's name %.80q must be a letter or '_', and up to 49 letters, digits, '_' or '-'.", tool.Name)
		case IsBrowser(tool.Name):
			return fault.BadRequest("%s is one of the browser's tools. Turn those on with tools.browser.", tool.Name)
		case slices.ContainsFunc(list[:i], func(other Client) bool { return other.Name == tool.Name }):
			return fault.BadRequest("Two client tools are named %q.", tool.Name)
		case len(tool.Description)+len(tool.InputSchema) > maxToolSize:
			return fault.BadRequest("The client tool %s has over %d KiB of description and schema.", tool.Name, maxToolSize>>10)
		}
		if values > maxToolValues || total > safejson.MaxValues {
			return fault.BadRequest("With %s, the client tools' schemas have over %d values in one, or %d in all.", tool.Name, maxToolValues, safejson.MaxValues)
		}
		if _, err := schema.CompileInput(inputSchema(tool)); err != nil {
			return fault.BadRequest("The input_schema of the client tool %s is not valid: %v.", tool.Name, err)
		}
	}
	return nil
}

func inputSchema(tool Client) json.RawMessage {
	if tool.InputSchema == nil || string(tool.InputSchema) == "null" {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return tool.InputSchema
}

func checkServers(list []Server) error {
	for i, s := range list {
		switch {
		case !serverName.MatchString(s.Name):
			return fault.BadRequest("The MCP server's name %.80q must be a letter and up to 39 letters, digits, '_' or '-'.", s.Name)
		case strings.Contains(s.Name+"_", "__"): // which is where Claude Code joins it to a tool's name
			return fault.BadRequest("The MCP server's name %q must not have \"__\" in it, or end with '_'.", s.Name)
		case s.Name == clientServer || s.Name == spareOwnServer || s.Name == driver.BrowserServer:
			return fault.BadRequest("The MCP server's name %q is that of one of berth's own.", s.Name)
		case slices.ContainsFunc(list[:i], func(other Server) bool { return other.Name == s.Name }):
			return fault.BadRequest("Two MCP servers are named %q.", s.Name)
		}
		if err := s.check(); err != nil {
			return fault.BadRequest("MCP server %q: %v", s.Name, err)
		}
	}
	return nil
}

func (s Server) check() error {
	switch {
	case s.URL == "" && len(s.Headers) == 0:
		return sandbox.Command{Args: append([]string{s.Command}, s.Args...), Env: s.Env}.Check()
	case s.Command != "" || len(s.Args)+len(s.Env) > 0:
		return fault.BadRequest("it must have either a command, with args and env, or a url, with headers.")
	case !isURL(s.URL):
		return fault.BadRequest("its url must begin with http:// or https://, and have a host and no password.")
	}
	for name, value := range s.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fault.BadRequest("the header %.80q, or its value, is not valid.", name)
		}
	}
	return nil
}
