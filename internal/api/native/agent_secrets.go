package native

import (
	"cmp"
	"net/url"
	"strings"
	"sync"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/base/fault"
)

// A secret is a value of an agent's spec that no reply may have.
type secret struct {
	key    string // where it is, for people
	sentTo string // the URL for which it is meant, if the sandbox never sees it
	value  string
	shown  string // in its place
}

// replaceSecrets replaces each secret of spec, in place, by what replace returns for it.
func replaceSecrets(spec *berth.AgentSpec, replace func(secret) string) {
	table := func(prefix, sentTo string, values map[string]string) {
		for name, value := range values {
			values[name] = replace(secret{prefix + name, sentTo, value, berth.Sealed})
		}
	}
	address := func(key string, value *string) {
		*value = replace(secret{key: key, value: *value, shown: publicURL(*value)})
	}
	table("env.", "", spec.Env)
	for _, service := range spec.Services {
		table("services."+service.Name+".env.", "", service.Env)
	}
	for name, server := range spec.Tools.MCP {
		key := "tools.mcp." + name
		address(key+".url", &server.URL)
		table(key+".env.", "", server.Env)
		table(key+".headers.", server.URL, server.Headers)
		spec.Tools.MCP[name] = server
	}
	if browser := spec.Tools.Browser; browser != nil && browser.RelayURL != nil {
		address("tools.browser.relay_url", browser.RelayURL)
	}
	if source := spec.Source; source != nil && source.Git != nil {
		address("source.git.url", &source.Git.URL)
	}
	if source := spec.Source; source != nil && source.Archive != nil {
		address("source.archive.url", &source.Archive.URL)
	}
}

// publicURL returns an address without its user, password and query, if it has any, and with a mark in their place.
func publicURL(address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return address // It is in the form user@host:path.
	}
	if _, password := u.User.Password(); u.RawQuery == "" && !password && (u.User == nil || u.Scheme == "ssh") {
		return address
	}
	u.User, u.RawQuery, u.Fragment = nil, berth.Sealed, ""
	return u.String()
}

// hideSecrets changes spec, which may be nil, into what a reply may have, and returns it.
func hideSecrets(spec *berth.AgentSpec) *berth.AgentSpec {
	if spec != nil {
		replaceSecrets(spec, func(s secret) string { return s.shown })
	}
	return spec
}

// keepSecrets undoes hideSecrets in spec, with the secrets of the spec before it. previous may return nil.
// A header is kept only for the same URL, or whoever can change the agent could have it sent to them.
func keepSecrets(spec *berth.AgentSpec, previous func() (*berth.AgentSpec, error)) (err error) {
	kept := sync.OnceValue(func() map[secret]string { // by the secret without its value
		var old *berth.AgentSpec
		values := make(map[secret]string)
		if old, err = previous(); old != nil {
			replaceSecrets(old, func(s secret) string {
				values[secret{key: s.key, sentTo: s.sentTo, shown: s.shown}] = s.value
				return s.value
			})
		}
		return values
	})
	replaceSecrets(spec, func(s secret) string {
		if s.value != s.shown || !strings.HasSuffix(s.value, berth.Sealed) {
			return s.value
		}
		value, ok := kept()[secret{key: s.key, sentTo: s.sentTo, shown: s.shown}]
		if !ok {
			err = cmp.Or(err, fault.BadRequest("%.200s has %s, but the agent's newest version has no such secret to keep, or has it for another URL. Give its value.", s.key, berth.Sealed))
		}
		return value
	})
	return err
}
