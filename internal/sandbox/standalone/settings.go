package standalone

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/service"
)

// The limits on a sandbox's settings. docs/sandboxes.md states them.
const (
	defaultTimeout = 5 * time.Minute
	maxTimeout     = 24 * time.Hour
	maxName        = 256 // bytes, also of a tag's name and of its value
	maxTags        = 32
	maxPorts       = 32
	maxKept        = 100
)

var errTooLong = fault.BadRequest("timeout: a session lasts at most %s.", maxTimeout)

// Settings are what each of a sandbox's sessions starts with. Every field is optional. They are stored as JSON, so no name here may change.
type Settings struct {
	Persistent bool              `json:"-"` // A stop keeps its files.
	Tags       map[string]string `json:"-"`

	Timeout   time.Duration     `json:"timeout,omitzero"`
	Network   Network           `json:"network,omitzero"`
	Env       map[string]string `json:"env,omitempty"`
	Ports     []int             `json:"ports,omitempty"`
	Resources Resources         `json:"resources,omitzero"`
	Runtime   string            `json:"runtime,omitempty"` // such as "node22"; it cannot be changed
	Retention Retention         `json:"retention,omitzero"`
	Services  []service.Spec    `json:"services,omitempty"`
}

// hasSecrets reports whether the settings must be stored sealed.
func (s Settings) hasSecrets() bool {
	return len(s.Env) > 0 || len(s.Services) > 0 || s.Network.hasSecrets()
}

// A Network is what a sandbox may reach.
type Network struct {
	Policy      egress.Policy       `json:"policy"` // nil is the operator's default
	Rules       []egress.Rule       `json:"rules,omitempty"`
	Credentials []egress.Credential `json:"credentials,omitempty"`
}

func (n Network) access() egress.Access {
	return egress.Access{Policy: n.Policy, Rules: n.Rules, Credentials: n.Credentials, MayGainRules: true}
}

func (n Network) hasSecrets() bool { return len(n.Rules) > 0 || len(n.Credentials) > 0 }

// check reports what is wrong with settings, and tidies them.
func (s *Service) check(settings *Settings) error {
	settings.Ports = slices.Compact(slices.Sorted(slices.Values(settings.Ports)))
	switch ports := settings.Ports; {
	case settings.Timeout < 0 || settings.Timeout > maxTimeout:
		return errTooLong
	case len(ports) > maxPorts || len(ports) > 0 && (ports[0] < 1 || ports[len(ports)-1] > 65535):
		return fault.BadRequest("ports: give at most %d, each from 1 to 65535.", maxPorts)
	case len(settings.Tags) > maxTags:
		return fault.BadRequest("tags: a sandbox has at most %d.", maxTags)
	case settings.Retention.Keep < 0 || settings.Retention.Keep > maxKept:
		return fault.BadRequest("The number of snapshots to keep must be from 1 to %d.", maxKept)
	}
	for name, value := range settings.Tags {
		if name == "" || !isLine(name) || !isLine(value) {
			return fault.BadRequest("tags: %.40q needs a name, and that and its value must each be one line of at most %d bytes.", name, maxName)
		}
	}
	return cmp.Or(sandbox.CheckEnv(settings.Env), service.Check(settings.Services), s.cfg.Limits.Check(settings.Resources), s.cfg.Gateway.CheckAccess(settings.Network.access()))
}

// checkName refuses a name that could be taken for an id, or that cannot be one segment of a URL's path.
func checkName(name string) error {
	if !isLine(name) || strings.Contains(name, "/") || name == "." || name == ".." || strings.HasPrefix(name, IDPrefix) {
		return fault.BadRequest(`name must be one line of at most %d bytes, with no "/". It cannot be "." or "..", or begin with %q.`, maxName, IDPrefix)
	}
	return nil
}

func isLine(text string) bool {
	return len(text) <= maxName && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
