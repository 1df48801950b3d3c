package configured

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/acp"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// askingMode is what most agents call the mode in which they ask for permission.
const askingMode = "default"

// defaultModels are the last resort for {model}.
var defaultModels = map[*model.API]string{model.OpenAI: "gpt-5.5", model.Anthropic: "claude-opus-5-6", model.Google: "gemini-3.5-flash"}

// plainModel matches a name that means nothing else as an argument, or between quotes in a file.
var plainModel = regexp.MustCompile(`^[\w@][\w@.:/+\[\]-]*$`)

// Driver implements [driver.Driver].
type Driver struct {
	config Config
	info   driver.Info
}

// Info implements [driver.Driver].
func (d Driver) Info() driver.Info { return d.info }

// Start implements [driver.Driver].
func (d Driver) Start(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) (driver.Session, error) {
	c := d.config
	if opts.Session != "" && !d.info.Has(driver.Resume) {
		return nil, fmt.Errorf("%w: %s keeps no sessions", driver.ErrNoSession, d.info.Name)
	}
	if opts.Model != "" && c.uses("{model}") && !plainModel.MatchString(opts.Model) {
		return nil, driver.Failed(d.info.Name, fmt.Sprintf("the model's name %.100q may have only letters, digits and any of \"_@.:/+[]-\".", opts.Model))
	}
	var mcp driver.MCP
	var err error
	if d.info.Has(driver.Tools) {
		if mcp, err = driver.PrepareMCP(ctx, box, driver.MCPConfig{}, opts); err != nil {
			return nil, err
		}
	}
	skills, err := driver.OuterSkills(ctx, box, opts, "."+d.info.Name)
	if err != nil {
		return nil, err
	}
	instructions := strings.TrimSpace(opts.Instructions + driver.ReadInstructions(ctx, box, opts).Missed(path.Base(c.InstructionsFile)) + skills)
	programs := driver.MCP{Servers: slices.DeleteFunc(slices.Clone(mcp.Servers), func(s driver.MCPServer) bool { return !isProgram(s) })}
	session := watch(ctx, box, programs.Servers)
	proc, err := d.launch(ctx, box, opts, d.placeholders(opts, programs, instructions))
	if err != nil {
		return nil, err
	}
	agent := acp.Agent{Name: d.info.Name, Servers: mcp.Servers, ToSend: mcp.Servers, AuthMethod: c.AuthMethod}
	if c.uses("{mcp_servers}") {
		agent.ToSend = slices.DeleteFunc(slices.Clone(mcp.Servers), isProgram)
	}
	if !c.uses("{instructions}") {
		agent.Instructions = instructions
	}
	if session.Session, err = acp.Open(ctx, box, proc, agent, opts, func(s *acp.Session) error { return c.setUp(ctx, s, opts) }); err != nil {
		return nil, err
	}
	return session, nil
}

// setUp selects a session's mode and model. The agent asks in every chat, so that berth can read an edit's files first.
func (c Config) setUp(ctx context.Context, s *acp.Session, opts driver.Options) error {
	if c.Mode != "" || s.Offers(acp.Mode, askingMode) {
		if err := s.Select(ctx, acp.Mode, cmp.Or(c.Mode, askingMode)); err != nil {
			return err
		}
	}
	if name := cmp.Or(opts.Model, c.Model); name != "" && !c.uses("{model}") {
		return s.SelectModel(ctx, name)
	}
	return nil
}

// isProgram reports whether a server goes in {mcp_servers}. Agents' configs differ on how to name one at a URL.
func isProgram(s driver.MCPServer) bool { return s.URL == "" }

// placeholders returns what replaces each. It is not searched for more of them.
func (d Driver) placeholders(opts driver.Options, mcp driver.MCP, instructions string) *strings.Replacer {
	return strings.NewReplacer(
		"{base_url}", sandbox.GatewayURL+d.info.API.Path,
		"{api_key}", model.PlaceholderKey,
		"{model}", cmp.Or(opts.Model, d.config.Model, defaultModels[d.info.API]),
		"{context_size}", strconv.FormatInt(opts.AssumedContext(), 10),
		"{instructions}", instructions,
		"{mcp_servers}", string(driver.JSON(mcp.Entries(opts))),
	)
}

func (d Driver) launch(ctx context.Context, box *sandbox.Sandbox, opts driver.Options, fill *strings.Replacer) (*driver.Process, error) {
	c := d.config
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if err := box.WriteFile(ctx, inHome(name), strings.NewReader(fill.Replace(c.Files[name])), 0); err != nil {
			return nil, driver.Failed(d.info.Name, fmt.Sprintf("its file %s cannot be written: %v", name, err))
		}
	}
	env := make(map[string]string)
	for name, value := range c.Env {
		env[name] = fill.Replace(value)
	}
	var args []string
	for _, arg := range c.Command[1:] {
		args = append(args, fill.Replace(arg))
	}
	opts.Dir = cmp.Or(inHome(c.StartDir), opts.Dir)
	return driver.Launch(ctx, box, d.info.Name, args, env, opts)
}
