package registry_test

import (
	"net/url"
	"testing"

	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
)

func TestPasswordsCanBeRemoved(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"PIP_EXTRA_INDEX_URL", "http://u:ab,secret@a.test/simple https://b.test", "http://a.test/simple https://b.test"},
		{"GOPROXY", "http://u:secret@[::1]:80|https://b.test,direct", "http://[::1]:80|https://b.test,direct"},
		{"GOPROXY", "http://u:12,secret@a.test", "unreadable"},
		{"PIP_INDEX_URL", "http://u:a]secret@a.test", "unreadable"},
	} {
		got, ok := registry.RewriteURLs(c.name, c.value, func(u *url.URL) { u.User = nil })
		if !ok {
			got = "unreadable"
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.value, got, c.want)
		}
	}
}

// The real npm hides such a registry from its own list of settings.
func TestNpmRegistryWithAPassword(t *testing.T) {
	const address = "http://u:made-up@127.0.0.1:9/"
	t.Setenv("npm_config_registry", address)
	if s := registry.Discover(t.Context()); s.Env["npm_config_registry"] != address {
		t.Errorf("got %q", s.Env["npm_config_registry"])
	}
}
