package egress

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// bundleVariables tell programs which certificates to trust.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "npm_config_cafile", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",
}

// Env returns the variables that make a sandbox's tools use the gateway, with those of extra on top. They hold no secret.
func (n *Network) Env(a Access, extra map[string]string) map[string]string {
	p := n.orDefault(a.Policy)
	env := map[string]string{"NODE_USE_ENV_PROXY": "1"}
	for name, value := range map[string]string{"http_proxy": sandbox.GatewayURL, "https_proxy": sandbox.GatewayURL, "no_proxy": n.noProxy(p)} {
		env[name], env[strings.ToUpper(name)] = value, value
	}
	for name, value := range n.Registries.Env {
		if value, ok := registry.RewriteURLs(name, value, func(u *url.URL) { u.User = nil }); ok {
			env[name] = value
		}
	}
	credentials := slices.Clone(a.Credentials)
	for _, c := range n.operatorCredentials(p) {
		credentials = append(credentials, c.Credential)
	}
	endsTLS := len(a.Rules) > 0 || slices.ContainsFunc(credentials, func(c Credential) bool { return c.url().Scheme == "https" })
	if n.addTrust(env, endsTLS || a.MayGainRules); endsTLS { // Java prints this variable at each start.
		env["JAVA_TOOL_OPTIONS"] = "-Djavax.net.ssl.trustStore=" + sandbox.JavaTrustStorePath
	}
	addGitRewrites(env, credentials)
	maps.Copy(env, extra)
	return env
}

// noProxy lists the sandbox's own names, except those that the policy routes to the host's loopback.
func (n *Network) noProxy(p Policy) string {
	names := slices.DeleteFunc([]string{"localhost", "127.0.0.1", "::1"}, func(name string) bool {
		return slices.ContainsFunc(slices.Concat(n.hosts.Load().listed, p.hosts()), func(h pattern) bool { return h.host == name && n.trusts(p, h) })
	})
	return strings.Join(append(names, "0.0.0.0", sandbox.Hostname, wire.Nameserver), ",")
}

// addTrust names the certificates to trust. Node's variable slows its start, so it is set only when needed.
func (n *Network) addTrust(env map[string]string, endsTLS bool) {
	if endsTLS || len(n.Registries.CABundle) > 0 {
		for _, name := range bundleVariables {
			env[name] = sandbox.CABundlePath
		}
	}
	if endsTLS {
		env["NODE_EXTRA_CA_CERTS"], env["SYSTEM_WGETRC"] = sandbox.AuthorityPath, sandbox.WgetConfigPath
	}
	if n.Registries.ExtraNodeCAs {
		env["NODE_EXTRA_CA_CERTS"] = sandbox.CABundlePath
	}
}

// addGitRewrites has git use HTTP in place of SSH for what a credential covers, since only that gets the token.
func addGitRewrites(env map[string]string, credentials []Credential) {
	count := 0
	for _, c := range credentials {
		u := c.url()
		path := strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
		for _, prefix := range []string{"git@" + u.Hostname() + ":", "ssh://git@" + u.Hostname() + "/"} {
			env[fmt.Sprint("GIT_CONFIG_KEY_", count)] = fmt.Sprintf("url.%s://%s/%s.insteadOf", u.Scheme, u.Host, path)
			env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = prefix + path
			count++
			env["GIT_CONFIG_COUNT"] = fmt.Sprint(count)
		}
	}
}
