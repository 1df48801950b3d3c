package tools

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/tools/mcpserver"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/agent/tools/schema"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

const (
	oidcVar     = "VERCEL_OIDC_TOKEN"
	maxPairSize = 4096
)

// relayURL returns the outside relay's, or "".
func (s Set) relayURL(env map[string]string) string {
	switch {
	case s.Browser == nil:
		return ""
	case s.Browser.RelayURL != nil:
		return strings.TrimSpace(*s.Browser.RelayURL)
	}
	return strings.TrimSpace(env[relay.URLVar])
}

// OwnRelay reports whether the browser's tools are on, and go through berth's own relay.
func (s Set) OwnRelay(env map[string]string) bool { return s.Browser != nil && s.relayURL(env) == "" }

// CheckPair validates a turn's relay credentials. They are required if the set has a relay URL, and a partial pair is always an error.
func (s Set) CheckPair(p relay.Pair) error {
	if p == (relay.Pair{}) && (s.Browser == nil || s.Browser.RelayURL == nil) {
		return nil
	}
	return RequirePair(p)
}

// RequirePair lists each half of a pair that is missing or unfit.
func RequirePair(p relay.Pair) error {
	var problems []fault.Problem
	for _, field := range [][2]string{{"relay_session_id", p.SessionID}, {"relay_token", p.Token}} {
		switch name, value := field[0], field[1]; {
		case value == "":
			problems = append(problems, fault.Problem{Field: name, Message: name + " is required when tools.browser is enabled."})
		case len(value) > maxPairSize || strings.ContainsFunc(value, unicode.IsControl):
			problems = append(problems, fault.Problem{Field: name, Message: fmt.Sprintf("%s must have at most %d bytes, and no control character.", name, maxPairSize)})
		}
	}
	return fault.Fields(problems)
}

// RelayEnv returns the variables for the CLI's MCP servers, or nil if the browser's tools are off. turn is the
// pair that came with the message, and own is the CLI's pair for the built-in relay.
func (s Set) RelayEnv(env map[string]string, turn, own relay.Pair) map[string]string {
	if s.Browser == nil {
		return nil
	}
	address, pair := s.relayURL(env), turn
	vars := make(map[string]string)
	if address == "" {
		address, pair = sandbox.GatewayURL+sandbox.RelayPath, own
	} else if env[oidcVar] != "" {
		vars[oidcVar] = env[oidcVar]
	}
	if pair == (relay.Pair{}) {
		pair = relay.Pair{SessionID: env[relay.SessionVar], Token: env[relay.TokenVar]}
	}
	vars[relay.URLVar], vars[relay.SessionVar], vars[relay.TokenVar] = address, pair.SessionID, pair.Token
	return vars
}

// Access returns all that a sandbox with these tools and this policy may reach.
func (s Set) Access(policy egress.Policy, env map[string]string) egress.Access {
	a := egress.Access{Policy: policy, Also: s.relayURL(env), Servers: make(map[string]egress.Server)}
	for _, server := range s.MCP {
		if server.URL != "" {
			a.Servers[server.Name] = egress.Server{URL: server.URL, Headers: server.Headers}
		}
	}
	return a
}

// Install puts in a sandbox what the set's MCP servers need, and returns them.
func (s Set) Install(ctx context.Context, box *sandbox.Sandbox, cli driver.Info) (servers []driver.MCPServer, _ error) {
	for _, server := range s.MCP {
		inside := driver.MCPServer{Name: server.Name, Command: server.Command, Args: server.Args, Env: server.Env}
		if server.URL != "" {
			inside.URL = sandbox.GatewayURL + egress.ServersPath + server.Name
		}
		servers = append(servers, inside)
	}
	for _, group := range []struct {
		server, kind string
		tools        []Client
	}{{s.OwnServer(), mcpserver.Own, s.own(cli)}, {clientServer, mcpserver.Client, s.clientTools()}} {
		if len(group.tools) == 0 {
			continue
		}
		path := sandbox.RunDir + "/" + group.kind + "-tools.json"
		config, err := offer(group.tools, cli.API)
		if err == nil {
			err = box.WriteFile(ctx, path, bytes.NewReader(driver.JSON(config)), 0)
		}
		if err != nil {
			return nil, err
		}
		servers = append(servers, driver.MCPServer{
			Name: group.server, Command: sandbox.GuestPath, Args: []string{mcpserver.Command, group.kind, path}, Listed: true, Required: group.kind == mcpserver.Client,
		})
	}
	return servers, nil
}

// quirks are the schema workarounds for each provider and its CLI.
var quirks = map[*model.API]schema.Quirks{
	model.OpenAI: {DropsTuples: true},
	model.Google: {RefusesLoops: true, Validates: true},
}

// offer returns tools as a provider's models are to see them.
func offer(tools []Client, provider *model.API) (mcpserver.Config, error) {
	config := mcpserver.Config{ImageTypes: provider.ImageTypes}
	for _, tool := range tools {
		input, err := schema.CompileInput(inputSchema(tool))
		if err != nil {
			return mcpserver.Config{}, err
		}
		offer := input.Offer(quirks[provider])
		if tool.InputSchema = offer.Schema; offer.Note != "" {
			tool.Description = strings.TrimSpace(tool.Description + "\n\n" + offer.Note)
		}
		config.Tools = append(config.Tools, tool)
	}
	return config, nil
}
