// Package registry finds the package registries that this machine is set up
// for, by asking its own npm, pip and Go, and reading the settings of apt, Cargo, Maven and conda.
package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Settings point a sandbox's package managers where the host's point.
type Settings struct {
	// Env holds their variables. A URL in them may have a password.
	Env map[string]string
	// Files holds the config files of those that have no variables, by their paths in a sandbox. They have no password.
	Files map[string]string
	// URLs are all the places that they fetch from.
	URLs []*url.URL
	// CABundle is the certificates that they trust, as PEM.
	CABundle []byte
	// ExtraNodeCAs says that the host's Node needs more than its built-in certificates.
	ExtraNodeCAs bool
}

// RewriteURLs returns the value of one of Env's variables, with change applied
// to each URL in it. It fails if part of the value may be a URL, and so hold a
// password, but cannot be read as one.
func RewriteURLs(name, value string, change func(*url.URL)) (_ string, ok bool) {
	items := words
	if name == "GOPROXY" {
		items = proxies
	}
	ok = true
	return items.ReplaceAllStringFunc(value, func(item string) string {
		if !strings.Contains(item, "://") && !strings.Contains(item, "@") {
			return item
		}
		u, err := url.Parse(item)
		if ok = ok && err == nil && strings.Contains(item, "://"); !ok {
			return ""
		}
		change(u)
		return u.String()
	}), ok
}

var (
	words   = regexp.MustCompile(`\S+`)
	proxies = regexp.MustCompile(`[^,|]+`)
	webURL  = regexp.MustCompile(`https?://\S+`)
)

// found is what one package manager reports.
type found struct {
	env     map[string]string
	urls    string // more than those in env
	files   map[string]string
	caFiles []string
}

// Discover returns the host's settings. A tool that is missing, or that does
// not answer, adds nothing.
func Discover(ctx context.Context) Settings {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	finders := []func(context.Context) found{npm, pip, golang, apt, cargo, maven, conda}
	results := make([]found, len(finders))
	var wg sync.WaitGroup
	for i, find := range finders {
		wg.Go(func() { results[i] = find(ctx) })
	}
	wg.Wait()

	s := Settings{Env: make(map[string]string), Files: make(map[string]string), ExtraNodeCAs: os.Getenv("NODE_EXTRA_CA_CERTS") != ""}
	caFiles := []string{cmp.Or(os.Getenv("SSL_CERT_FILE"), systemBundle()), os.Getenv("NODE_EXTRA_CA_CERTS")}
	for _, r := range results {
		caFiles = append(caFiles, r.caFiles...)
		maps.Copy(s.Files, r.files)
		for _, text := range webURL.FindAllString(r.urls, -1) {
			RewriteURLs("", text, s.add)
		}
		for name, value := range r.env {
			if _, ok := RewriteURLs(name, value, s.add); !ok {
				slog.Warn("a registry's setting cannot be read, so sandboxes do not get it", "name", name)
			} else if value != "" {
				s.Env[name] = value
			}
		}
	}
	s.CABundle = certificates(caFiles)
	return s
}

func (s *Settings) add(u *url.URL) {
	if u.Hostname() != "" {
		s.URLs = append(s.URLs, u)
	}
}

// ask runs a command and decodes its JSON output into v. It runs in /, so that no project's settings apply.
func ask(ctx context.Context, v any, name string, args ...string) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	if out, err := cmd.Output(); err == nil {
		_ = json.Unmarshal(out, v)
	}
}

func npm(ctx context.Context) found {
	var config map[string]any
	ask(ctx, &config, "npm", "config", "list", "--json", "--logs-max=0", "--no-update-notifier")
	f := found{env: map[string]string{"npm_config_update_notifier": "false"}}
	for key, value := range config {
		switch text, _ := value.(string); {
		case key == "registry" || strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry"):
			f.env["npm_config_"+key] = text
		case key == "cafile":
			f.caFiles = append(f.caFiles, text)
		}
	}
	if config == nil {
		slog.Warn("npm does not give its settings, so sandboxes get no npm registry")
	} else if f.env["npm_config_registry"] == "" {
		f.env["npm_config_registry"] = hiddenRegistry(fmt.Sprint(config["userconfig"]), fmt.Sprint(config["globalconfig"]))
	}
	// Yarn 1, later Yarns, Corepack and pnpm 11 each have a variable of their own.
	for _, name := range []string{"YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY", "pnpm_config_registry"} {
		f.env[name] = strings.TrimSuffix(f.env["npm_config_registry"], "/")
	}
	if keys, ok := os.LookupEnv("COREPACK_INTEGRITY_KEYS"); ok { // for a mirror that has other signatures, or none
		f.env["COREPACK_INTEGRITY_KEYS"] = cmp.Or(keys, "0")
	}
	switch u, _ := url.Parse(f.env["npm_config_registry"]); {
	case u != nil && u.Host == "registry.npmjs.org":
		f.urls = "https://registry.yarnpkg.com" // its other name, which Yarn 1's lock files have
	case u != nil && u.Scheme == "http":
		f.env["YARN_UNSAFE_HTTP_WHITELIST"] = u.Hostname()
	}
	return f
}

var registryLine = regexp.MustCompile(`(?m)^\s*registry\s*=\s*"?([^\s"]+)`)

// hiddenRegistry finds a registry that npm will not show, because its URL has a password.
func hiddenRegistry(files ...string) string {
	address := cmp.Or(os.Getenv("npm_config_registry"), os.Getenv("NPM_CONFIG_REGISTRY"))
	for _, path := range files {
		content, _ := os.ReadFile(path)
		if match := registryLine.FindSubmatch(content); match != nil {
			address = cmp.Or(address, string(match[1]))
		}
	}
	return address
}

// pipQuery asks pip for its settings and its defaults. "pip config" has no defaults to show.
const pipQuery = `
import json
from pip._internal.configuration import Configuration
from pip._internal.models.index import PyPI
config = Configuration(isolated=False)
config.load()
values = {}
for key, value in config.items():
    values.update(value if isinstance(value, dict) else {key: value})
def get(name):
    return values.get(":env:." + name) or values.get("install." + name) or values.get("global." + name) or ""
index = get("index-url") or PyPI.simple_url
indexes = index + " " + get("extra-index-url")
print(json.dumps({"Index": index, "Extra": get("extra-index-url"), "Trusted": get("trusted-host"), "Cert": get("cert"),
                  "Files": "https://" + PyPI.file_storage_domain if PyPI.netloc in indexes else ""}))
`

func pip(ctx context.Context) found {
	config := struct{ Index, Extra, Trusted, Cert, Files string }{Index: os.Getenv("PIP_INDEX_URL"), Extra: os.Getenv("PIP_EXTRA_INDEX_URL")}
	ask(ctx, &config, "python3", "-c", pipQuery)
	return found{urls: config.Files, caFiles: []string{config.Cert}, env: map[string]string{
		"PIP_INDEX_URL": config.Index, "PIP_EXTRA_INDEX_URL": config.Extra, "PIP_TRUSTED_HOST": config.Trusted,
	}}
}

func golang(ctx context.Context) found {
	f := found{env: map[string]string{"GOPROXY": os.Getenv("GOPROXY")}}
	ask(ctx, &f.env, "go", "env", "-json", "GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY")
	// GOSUMDB is "NAME[+KEY] [URL]".
	if sumdb := strings.Fields(f.env["GOSUMDB"]); len(sumdb) == 1 && sumdb[0] != "off" {
		name, _, _ := strings.Cut(sumdb[0], "+")
		f.urls = "https://" + name
	}
	return f
}

// AptSources returns the paths of the host's lists of apt sources.
func AptSources() []string {
	lists, _ := filepath.Glob("/etc/apt/sources.list.d/*.list")
	stanzas, _ := filepath.Glob("/etc/apt/sources.list.d/*.sources")
	mirrors, _ := filepath.Glob("/etc/apt/mirrors/*")
	return slices.Concat([]string{"/etc/apt/sources.list"}, lists, stanzas, mirrors)
}

func apt(context.Context) (f found) {
	for _, path := range AptSources() {
		content, _ := os.ReadFile(path)
		for line := range strings.Lines(string(content)) {
			line, _, _ = strings.Cut(line, "#")
			f.urls += line + " "
		}
	}
	return f
}

func systemBundle() string {
	for _, path := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// certificates returns each certificate in the files once, and nothing else: one may hold a private key.
func certificates(files []string) []byte {
	var bundle bytes.Buffer
	seen := make(map[string]bool)
	for _, path := range files {
		rest, _ := os.ReadFile(path)
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				bundle.Write(pem.EncodeToMemory(block))
			}
		}
	}
	return bundle.Bytes()
}
