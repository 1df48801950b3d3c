package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/berth/berth/internal/agent/tools/mcpserver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

// BrowserServer is the name of the MCP server that offers the browser's tools.
const BrowserServer = "browser_tool_relay"

// The agent can write a config, and the parsers recurse.
const (
	maxConfigSize     = 4 << 20
	maxConfigBrackets = 50_000
)

// An MCPConfig is the file in which a snapshot gives a CLI its MCP servers. It is TOML or JSON, as its name says.
// The zero value stands for none.
type MCPConfig struct {
	CLI  string // its display name
	Path string
	Key  string // of the table of servers
}

// ownBrowser offers the browser's tools where a config names no other program.
var ownBrowser = MCPServer{Command: sandbox.GuestPath, Args: []string{mcpserver.Command, mcpserver.Browser}}

// Default returns the config of a default snapshot: settings, and the browser's server.
func (c MCPConfig) Default(settings Object) string {
	settings[c.Key] = Object{BrowserServer: Object{"command": ownBrowser.Command, "args": ownBrowser.Args, "cwd": sandbox.Workspace, "env": Object{}}}
	text, _ := c.encode(settings)
	return string(text)
}

// Settings returns all of the config, or nil if it cannot be read.
func (c MCPConfig) Settings(ctx context.Context, box *sandbox.Sandbox) Object {
	config, _ := c.read(ctx, box)
	return config
}

// Servers returns the config's servers by name, or nil if it cannot be read.
func (c MCPConfig) Servers(ctx context.Context, box *sandbox.Sandbox) Object {
	servers, _ := c.Settings(ctx, box)[c.Key].(Object)
	return servers
}

// Pick returns the given keys of a table of settings. The result is empty if table is not an [Object].
func Pick(table any, keys ...string) Object {
	picked := Object{}
	all, _ := table.(Object)
	for _, key := range keys {
		if value, ok := all[key]; ok {
			picked[key] = value
		}
	}
	return picked
}

// relayServers returns the browser's server, which is the config's if it has one and else
// berth's own, and the config's other programs, each changed to run through relayWrapper.
func (c MCPConfig) relayServers(ctx context.Context, box *sandbox.Sandbox, own []MCPServer) (browser MCPServer, others Object, _ error) {
	config, err := c.read(ctx, box)
	if err != nil {
		return browser, nil, err
	}
	servers, ok := config[c.Key].(Object)
	if !ok && config[c.Key] != nil {
		return browser, nil, c.malformed(c.Key + " is not a table of servers")
	}
	others = Object{}
	for name, entry := range OtherServers(servers, own) {
		if server, _ := entry.(Object); server["command"] != nil {
			args, _ := server["args"].([]any)
			server["command"], server["args"] = relayWrapper, append([]any{server["command"]}, args...)
			others[name] = server
		}
	}
	browser, err = c.browser(servers[BrowserServer])
	return browser, others, err
}

func (c MCPConfig) browser(entry any) (MCPServer, error) {
	var defined struct {
		Command, Cwd string
		Args         []string
		Env          map[string]string
	}
	if err := json.Unmarshal(JSON(entry), &defined); err != nil {
		return MCPServer{}, c.malformed("the command, args, cwd and env of " + BrowserServer + " must hold only text")
	}
	server := MCPServer{Name: BrowserServer, Command: defined.Command, Args: defined.Args, Env: defined.Env, Dir: defined.Cwd, Required: true}
	if server.Command == "" {
		server.Command, server.Args = ownBrowser.Command, ownBrowser.Args
	}
	return server, nil
}

func (c MCPConfig) read(ctx context.Context, box *sandbox.Sandbox) (config Object, _ error) {
	if c.Path == "" {
		return nil, nil
	}
	text, err := box.ReadFile(ctx, c.Path, maxConfigSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Failed.New("config_missing",
			"%s config not found in sandbox at %s. Ensure the snapshot contains a pre-configured %s.", c.CLI, c.Path, path.Base(c.Path))
	}
	if err != nil {
		return nil, err
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	switch {
	case bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxConfigBrackets:
		err = fmt.Errorf("it has over %d tables and lists", maxConfigBrackets)
	case bytes.Count(text, []byte(","))+bytes.Count(text, []byte("="))+bytes.Count(text, []byte(".")) > safejson.MaxValues:
		err = fmt.Errorf("it has over %d values", safejson.MaxValues)
	case len(bytes.TrimSpace(text)) == 0:
	case c.isTOML():
		err = toml.Unmarshal(text, &config)
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := e.Position()
			err = fmt.Errorf("line %d, column %d: %w", line, column, err)
		}
	default:
		if text, err = hujson.Standardize(append(text, '\n')); err == nil { // Gemini CLI allows comments.
			dec := json.NewDecoder(bytes.NewReader(text))
			dec.UseNumber()
			err = dec.Decode(&config)
		}
	}
	if err != nil {
		return nil, c.malformed(strings.NewReplacer("toml: ", "", "hujson: ", "").Replace(err.Error()))
	}
	return config, nil
}

func (c MCPConfig) isTOML() bool { return path.Ext(c.Path) == ".toml" }

func (c MCPConfig) encode(config Object) ([]byte, error) {
	if c.isTOML() {
		return toml.Marshal(config)
	}
	text, err := json.MarshalIndent(config, "", "  ")
	return append(text, '\n'), err
}

func (c MCPConfig) malformed(cause string) error {
	return fault.Failed.New("config_malformed", "%s config in sandbox at %s is malformed: %.300s.", c.CLI, c.Path, cause)
}
