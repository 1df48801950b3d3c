package chat

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/berth/berth/internal/agent/catalog"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox/service"
)

// An Inheritance tells a chat's own settings from those of its agent, so that it can move to another version.
// With it a chat needs nothing of the catalog, where its agent may have been deleted.
type Inheritance struct {
	// Own has the key of each setting that the chat has chosen itself. A variable or service that is here, and not in the settings,
	// is one that the chat has removed.
	Own keys `json:"own,omitempty"`
	// Tools are the agent's, but for its MCP servers, which are secret and which the chat cannot override.
	Tools tools.Choice `json:"tools,omitzero"`
	// Instructions is a hash of the agent's. It is empty if they are not known.
	Instructions string `json:"instructions,omitempty"`
	// PassedOver is the newer version that the chat would have begun with, had its build not failed.
	PassedOver int `json:"passed_over,omitempty"`
}

// keys name settings. They are stored, so none may change.
type keys map[string]bool

const (
	keyProvider       = "provider"
	keyModel          = "model"
	keyEffort         = "effort"
	keyNetwork        = "network"
	keyApprovals      = "approvals"
	keyDir            = "cwd"
	keySnapshot       = "snapshot" // Its first files were not the agent's.
	keyBrowser        = "tools.browser"
	keyDefaultBrowser = "default_browser"
	keyShell          = "tools.shell"
	keyWebMCP         = "tools.webmcp"
	keyServiceTools   = "tools.services"
	keyQuestions      = "tools.questions"

	// A name follows each of these.
	keyEnv     = "env."
	keyService = "services."
	keyClient  = "tools.client."
	keyMCP     = "tools.mcp."
)

// add adds the key of each setting that o has.
func (k keys) add(o Options) keys {
	t := o.Tools
	for key, chosen := range map[string]bool{
		keyProvider: o.Provider != "", keyModel: o.Model != "", keyEffort: o.Effort != "", keyNetwork: o.Network != nil, keyApprovals: o.Approvals != nil,
		keyDir: o.Dir != "", keySnapshot: o.SnapshotID != "" || o.SandboxID != "", keyBrowser: t.Browser != nil, keyDefaultBrowser: o.DefaultBrowser,
		keyShell: t.Shell != nil, keyWebMCP: t.WebMCP != nil, keyServiceTools: t.Services != nil, keyQuestions: t.Questions != nil,
	} {
		if chosen {
			k[key] = true
		}
	}
	for name := range o.Env {
		k[keyEnv+name] = true
	}
	for _, spec := range o.Services {
		k[keyService+spec.Name] = true
	}
	for _, tool := range t.Client {
		k[keyClient+tool.Name] = true
	}
	for _, server := range t.MCP {
		k[keyMCP+server.Name] = true
	}
	return k
}

func (k keys) dropAll(prefix string) {
	maps.DeleteFunc(k, func(key string, _ bool) bool { return strings.HasPrefix(key, prefix) })
}

func inherit(own keys, agent catalog.Defaults) *Inheritance {
	agent.Tools.MCP = nil
	return &Inheritance{Own: own, Tools: agent.Tools, Instructions: hashOf(agent.Instructions)}
}

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// ownKeys returns the keys of the chat's own settings, to change.
func (s Settings) ownKeys() keys {
	if s.Inheritance == nil {
		return keys{} // Nothing reads them.
	}
	if s.Inheritance.Own == nil {
		s.Inheritance.Own = keys{}
	}
	return s.Inheritance.Own
}

// notePatch records which settings a patch makes the chat's own. It must be called before the patch is applied.
func (s Settings) notePatch(p Patch) {
	own := s.ownKeys()
	o := Options{Network: p.Network, Approvals: p.Approvals, Services: p.Services, Tools: *cmp.Or(p.Tools, new(tools.Choice))}
	for key, value := range map[string]*string{keyProvider: p.Provider, keyModel: p.Model, keyEffort: (*string)(p.Effort)} {
		if value == nil {
			continue
		}
		if delete(own, key); strings.TrimSpace(*value) != "" {
			own[key] = true
		}
	}
	for name, value := range p.Env {
		if _, had := s.Env[name]; value != nil {
			own[keyEnv+name] = true
		} else if had {
			s.noteRemoval(keyEnv + name)
		}
	}
	if o.Tools.Client != nil {
		own.dropAll(keyClient)
	}
	if o.Tools.MCP != nil {
		own.dropAll(keyMCP)
	}
	own.add(o)
}

// noteRemoval records that a variable or service is removed, so that it stays removed in the agent's other versions.
func (s Settings) noteRemoval(key string) { s.ownKeys()[key] = true }

// agentTools returns the tools that the chat has from its agent.
func (s Settings) agentTools() tools.Choice {
	if s.Inheritance == nil {
		return tools.Choice{}
	}
	choice := s.Inheritance.Tools
	choice.MCP = slices.DeleteFunc(slices.Clone(s.Tools.MCP), func(server tools.Server) bool { return s.Inheritance.Own[keyMCP+server.Name] })
	return choice
}

// own returns the options that would give a new chat this one's own settings.
func (s Settings) own() Options {
	own, t := s.ownKeys(), s.Tools
	o := Options{
		Agent: s.Agent, Source: s.Source, Instructions: s.Instructions, Credentials: s.Credentials, Rules: s.Rules, User: s.User, Budget: s.Budget,
		Provider: when(own[keyProvider], s.Provider), Model: when(own[keyModel], s.Model), Effort: when(own[keyEffort], s.Effort),
		Network: when(own[keyNetwork], s.Network), Approvals: when(own[keyApprovals], &s.Approvals),
		Dir: when(own[keyDir], workspace.Abs(s.Dir)), DefaultBrowser: own[keyDefaultBrowser], Env: maps.Clone(s.Env),
		Services: slices.DeleteFunc(slices.Clone(s.Services), func(spec service.Spec) bool { return !own[keyService+spec.Name] }),
		Tools: tools.Choice{
			Shell: when(own[keyShell], new(!t.NoShell)), WebMCP: when(own[keyWebMCP], &t.WebMCP),
			Services: when(own[keyServiceTools], new(!t.NoServices)), Questions: when(own[keyQuestions], &t.Questions),
			Client: slices.DeleteFunc(slices.Clone(t.Client), func(tool tools.Client) bool { return !own[keyClient+tool.Name] }),
			MCP:    slices.DeleteFunc(slices.Clone(t.MCP), func(server tools.Server) bool { return !own[keyMCP+server.Name] }),
		},
	}
	maps.DeleteFunc(o.Env, func(name, _ string) bool { return !own[keyEnv+name] })
	if own[keyBrowser] {
		o.Tools.Browser = &tools.BrowserChoice{Off: t.Browser == nil}
		if agents := cmp.Or(s.Inheritance.Tools.Browser, new(tools.BrowserChoice)); t.Browser != nil && !reflect.DeepEqual(t.Browser.RelayURL, agents.RelayURL) {
			o.Tools.Browser.RelayURL = t.Browser.RelayURL
		}
	}
	return o
}

func when[T any](ok bool, value T) (orZero T) {
	if ok {
		return value
	}
	return orZero
}

// moveTo replaces what the chat has from its agent by the defaults of another version. Secrets that could not be decrypted stay as they are.
func (c *Chat) moveTo(version int, agent catalog.Defaults) {
	old, own := c.Settings, c.Settings.ownKeys()
	mine := old.own()
	next := mine.settings(version, agent)
	next.Inheritance.Own, next.Remembered, next.AgentInstructions = own, old.Remembered, old.AgentInstructions
	next.Skills, next.NetworkRules = old.Skills, old.NetworkRules
	if old.Inheritance == nil || next.Inheritance.Instructions != old.Inheritance.Instructions {
		next.AgentInstructions = &agent.Instructions
	}
	maps.DeleteFunc(next.Env, func(name, _ string) bool {
		_, kept := mine.Env[name]
		return own[keyEnv+name] && !kept
	})
	next.Services = slices.DeleteFunc(next.Services, func(spec service.Spec) bool {
		return own[keyService+spec.Name] && !slices.ContainsFunc(mine.Services, func(kept service.Spec) bool { return kept.Name == spec.Name })
	})
	if next.Tools.WebMCP {
		next.Tools.Page = old.Tools.Page
	}
	before := secretFields(&old, new(storedSettings))
	for i, f := range secretFields(&next, new(storedSettings)) {
		if before[i].isNil && c.undecrypted[f.name] != nil {
			reflect.ValueOf(f.value).Elem().SetZero()
		}
	}
	c.Settings = next
}

// infer gives a chat from before versions its inheritance: whatever differs from the defaults that it likely began with is its own.
func (s *Settings) infer(original catalog.Defaults) {
	was, t := Options{Agent: s.Agent}.settings(0, original), s.Tools
	own := keys{
		keyProvider: s.Provider != "" && s.Provider != was.Provider, keyModel: s.Model != "" && s.Model != was.Model, keyEffort: s.Effort != "" && s.Effort != was.Effort,
		keyNetwork: s.Network != nil && !slices.Equal(s.Network, was.Network), keyApprovals: s.Approvals != was.Approvals, keyDir: s.Dir != was.Dir,
		keyBrowser: !reflect.DeepEqual(t.Browser, was.Tools.Browser), keyShell: t.NoShell != was.Tools.NoShell, keyWebMCP: t.WebMCP != was.Tools.WebMCP,
		keyServiceTools: t.NoServices != was.Tools.NoServices, keyQuestions: t.Questions != was.Tools.Questions,
		keySnapshot: true, // Nothing records whose its first files were, and none may be lost.
	}
	for name, value := range s.Env {
		inherited, ok := was.Env[name]
		own[keyEnv+name] = !ok || value != inherited
	}
	for _, spec := range s.Services {
		own[keyService+spec.Name] = !slices.ContainsFunc(was.Services, func(other service.Spec) bool { return reflect.DeepEqual(other, spec) })
	}
	for _, tool := range t.Client {
		own[keyClient+tool.Name] = !slices.ContainsFunc(was.Tools.Client, func(other tools.Client) bool { return reflect.DeepEqual(other, tool) })
	}
	for _, server := range t.MCP {
		own[keyMCP+server.Name] = !slices.ContainsFunc(was.Tools.MCP, func(other tools.Server) bool { return other.Name == server.Name })
	}
	maps.DeleteFunc(own, func(_ string, isOwn bool) bool { return !isOwn })
	s.Inheritance = inherit(own, original)
	s.Inheritance.Instructions = ""
}
