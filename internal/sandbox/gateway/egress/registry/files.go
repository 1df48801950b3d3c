package registry

import (
	"cmp"
	"context"
	"encoding/xml"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/internal/sandbox"
)

// Cargo, Maven and conda take a mirror only from a file. A sandbox gets one that has the host's mirrors, and none of its other settings.

// readFirst returns the content of the first of some files that there is.
func readFirst(paths ...string) []byte {
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil {
			return content
		}
	}
	return nil
}

func inHome(path string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(home, path)
}

func installed(programs ...string) bool {
	return slices.ContainsFunc(programs, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
}

// keep notes a registry's URL, and returns it without its password.
func (f *found) keep(address string) string {
	f.urls += address + " "
	bare, _ := RewriteURLs("", address, func(u *url.URL) { u.User = nil })
	return bare
}

func cargo(context.Context) (f found) {
	type source struct {
		ReplaceWith string `toml:"replace-with,omitempty"`
		Registry    string `toml:"registry,omitempty"`
		Index       string `toml:"index,omitempty"`
	}
	var config struct {
		Source     map[string]source `toml:"source,omitempty"`
		Registries map[string]source `toml:"registries,omitempty"`
	}
	home := cmp.Or(os.Getenv("CARGO_HOME"), inHome(".cargo"))
	_ = toml.Unmarshal(readFirst(home+"/config", home+"/config.toml"), &config)
	mirror := config.Source["crates-io"].ReplaceWith
	if address := cmp.Or(config.Source[mirror].Registry, config.Registries[mirror].Index); address == "" { // none, or a directory of the host's
		config.Source = nil
		if installed("cargo") {
			f.urls = "https://index.crates.io https://static.crates.io "
		}
	}
	for _, table := range []map[string]source{config.Source, config.Registries} {
		for name, s := range table {
			if table[name] = (source{s.ReplaceWith, f.keep(s.Registry), f.keep(s.Index)}); table[name] == (source{}) {
				delete(table, name)
			}
		}
	}
	if len(config.Source)+len(config.Registries) > 0 {
		text, _ := toml.Marshal(config)
		f.files = map[string]string{"/.cargo/config.toml": string(text)} // Cargo looks in each directory above a project.
	}
	return f
}

func maven(context.Context) (f found) {
	type mirror struct {
		ID  string `xml:"id"`
		Of  string `xml:"mirrorOf"`
		URL string `xml:"url"`
	}
	type server struct {
		ID       string `xml:"id"`
		Username string `xml:"username"`
		Password string `xml:"password"`
	}
	var host struct {
		Mirrors []mirror `xml:"mirrors>mirror"`
		Servers []server `xml:"servers>server"`
	}
	for _, path := range []string{inHome(".m2/settings.xml"), "/etc/maven/settings.xml"} {
		_ = xml.Unmarshal(readFirst(path), &host) // It appends.
	}
	var settings struct {
		XMLName xml.Name `xml:"settings"`
		Mirrors []mirror `xml:"mirrors>mirror"`
	}
	for _, m := range host.Mirrors {
		u, err := url.Parse(strings.TrimSpace(m.URL))
		if err != nil || u.Host == "" || u.Host == "0.0.0.0" { // Maven's own entry, which blocks plain HTTP
			continue
		}
		// A password in braces is encrypted, or is a variable.
		if i := slices.IndexFunc(host.Servers, func(s server) bool { return s.ID == m.ID && s.Username != "" && !strings.Contains(s.Password, "{") }); i >= 0 {
			u.User = url.UserPassword(host.Servers[i].Username, host.Servers[i].Password)
		}
		settings.Mirrors = append(settings.Mirrors, mirror{m.ID, m.Of, f.keep(u.String())})
	}
	if len(settings.Mirrors) > 0 {
		text, _ := xml.MarshalIndent(settings, "", "  ")
		f.files = map[string]string{sandbox.Home + "/.m2/settings.xml": string(text) + "\n"}
	} else if installed("mvn") {
		f.urls = "https://repo.maven.apache.org https://repo1.maven.org"
	}
	return f
}

func conda(context.Context) (f found) {
	var config struct {
		Channels []string          `yaml:"channels,omitempty"`
		Defaults []string          `yaml:"default_channels,omitempty"`
		Alias    string            `yaml:"channel_alias,omitempty"`
		Custom   map[string]string `yaml:"custom_channels,omitempty"`
	}
	content := readFirst(os.Getenv("CONDARC"), inHome(".mambarc"), inHome(".condarc"), inHome(".conda/.condarc"), "/etc/conda/.condarc", "/etc/conda/condarc")
	if content == nil && !installed("conda", "mamba", "micromamba") {
		return f
	}
	_ = yaml.Unmarshal(content, &config)
	keep := func(channel string) string {
		before, token, hasToken := strings.Cut(channel, "/t/") // A token may be part of the path.
		if _, after, _ := strings.Cut(token, "/"); hasToken {
			channel = before + "/" + after
		}
		return f.keep(channel)
	}
	for _, list := range [][]string{config.Channels, config.Defaults} {
		for i, channel := range list {
			list[i] = keep(channel)
		}
	}
	for name, channel := range config.Custom {
		config.Custom[name] = keep(channel)
	}
	if config.Alias = keep(config.Alias); config.Alias == "" {
		f.urls += "https://conda.anaconda.org "
	}
	if slices.Contains(config.Channels, "defaults") && config.Defaults == nil {
		f.urls += "https://repo.anaconda.com"
	}
	if text, _ := yaml.Marshal(config); string(text) != "{}\n" {
		f.files = map[string]string{"/etc/conda/.condarc": string(text)}
	}
	return f
}
