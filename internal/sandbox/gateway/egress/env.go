package egress

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
)

// CABundle returns the certificates that the host's tools trust.
func (n *Network) CABundle() []byte { return n.Registries.CABundle }

// Env returns the variables that make a sandbox's tools use the gateway under
// a policy, with those of extra on top. They hold no secret.
func (n *Network) Env(p Policy, extra map[string]string) map[string]string {
	p = n.orDefault(p)
	env := map[string]string{"NODE_USE_ENV_PROXY": "1"}
	for name, value := range map[string]string{"http_proxy": sandbox.GatewayURL, "https_proxy": sandbox.GatewayURL, "no_proxy": n.noProxy(p)} {
		env[name], env[strings.ToUpper(name)] = value, value
	}
	if len(n.Registries.CABundle) > 0 {
		for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "npm_config_cafile"} {
			env[name] = sandbox.CABundlePath
		}
		if n.Registries.ExtraNodeCAs {
			env["NODE_EXTRA_CA_CERTS"] = sandbox.CABundlePath
		}
	}
	n.addRegistries(env, p)
	n.addGitRewrites(env, p)
	maps.Copy(env, extra)
	return env
}

// noProxy lists the sandbox's loopback names, except those that the policy routes to the host's loopback.
func (n *Network) noProxy(p Policy) string {
	names := slices.DeleteFunc([]string{"localhost", "127.0.0.1", "::1"}, func(name string) bool {
		return slices.ContainsFunc(slices.Concat(n.listed, p.hosts()), func(h pattern) bool { return h.host == name && n.trusts(p, h) })
	})
	gateway, _ := url.Parse(sandbox.GatewayURL)
	return strings.Join(append(names, gateway.Hostname()), ",")
}

// addRegistries adds the host's registry settings without passwords, switched to plain HTTP where the gateway adds a credential.
func (n *Network) addRegistries(env map[string]string, p Policy) {
	var plain []string
	for name, value := range n.Registries.Env {
		value, ok := registry.RewriteURLs(name, value, func(u *url.URL) {
			if u.User = nil; n.credentials(p, u) != nil {
				u.Scheme, plain = "http", append(plain, u.Host)
			}
		})
		if ok {
			env[name] = value
		}
	}
	if len(plain) > 0 {
		slices.Sort(plain)
		env["PIP_TRUSTED_HOST"] = strings.TrimSpace(env["PIP_TRUSTED_HOST"] + " " + strings.Join(slices.Compact(plain), " "))
		env["npm_config_replace_registry_host"] = "always" // The registry lists its tarballs with https URLs.
	}
}

// addGitRewrites has git speak plain HTTP to each server that has a credential.
func (n *Network) addGitRewrites(env map[string]string, p Policy) {
	count := 0
	for _, c := range n.Credentials {
		if n.credentials(p, c.URL) == nil {
			continue
		}
		for _, prefix := range []string{"https://" + c.URL.Host + "/", "git@" + c.URL.Hostname() + ":"} {
			env[fmt.Sprint("GIT_CONFIG_KEY_", count)] = "url.http://" + c.URL.Host + "/.insteadOf"
			env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = prefix
			count++
			env["GIT_CONFIG_COUNT"] = fmt.Sprint(count)
		}
	}
}
