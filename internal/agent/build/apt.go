package build

import (
	"bytes"
	_ "embed"
	"os"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
	"github.com/berth/berth/internal/storage/fs/layer"
)

var (
	//go:embed programs/apt-get
	aptWithLists string
	//go:embed programs/no-apt
	noApt string

	// foreignConfig matches config for the host's own services, including apt's hooks into them.
	foreignConfig = regexp.MustCompile(`^/etc/(apt|ssh|profile\.d)/`)
	userinfo      = regexp.MustCompile(`://[^/\s]*@`)
)

// Nobody is there to answer a question.
const aptConfig = `APT::Sandbox::User "root";
APT::Install-Recommends "false";
Dpkg::Use-Pty "false";
Dpkg::Options { "--force-confdef"; "--force-confold"; };
Acquire::https::CAInfo "` + sandbox.CABundlePath + `";
`

// writeDebian writes what the host's Debian packages expect outside /usr, and what apt needs. It goes in a layer below the
// generated /etc, and holds no secret of the host's.
func writeDebian(w *layer.Writer) {
	packages := hostPackages()
	if len(packages) == 0 {
		return
	}
	written := make(map[string]bool)
	for _, p := range packages {
		for _, path := range p.stockConfig() {
			if !written[path] && !foreignConfig.MatchString(path) {
				written[path] = true
				w.CopyPublic(path, path)
			}
		}
	}
	apt := noApt
	if layer.HostFormat() == layer.Shifted { // Only then can /usr be written to.
		apt = aptWithLists
		writeApt(w, packages)
	}
	writePrograms(w, map[string]string{"/usr/local/bin/apt-get": apt, "/usr/local/bin/apt": apt})
}

func writeApt(w *layer.Writer, packages []debPackage) {
	var status strings.Builder
	for _, p := range packages {
		status.WriteString(string(p) + "\n\n")
		for _, dir := range p.directories() {
			w.Dir(dir, 0o755)
		}
	}
	writeFiles(w, map[string]string{dpkgDir + "/status": status.String(), "/etc/apt/apt.conf.d/50berth": aptConfig})
	entries, _ := os.ReadDir(dpkgDir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "status") {
			w.CopyPublic(dpkgDir+"/"+entry.Name(), dpkgDir+"/"+entry.Name())
		}
	}
	for _, path := range []string{"/etc/apt/keyrings", "/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d", "/etc/apt/preferences.d"} {
		w.CopyPublic(path, path)
	}
	for _, path := range registry.AptSources() {
		if content, err := os.ReadFile(path); err == nil {
			w.File(path, 0o644, bytes.NewReader(userinfo.ReplaceAll(content, []byte("://"))))
		}
	}
	for _, dir := range []string{"/var/lib/apt/lists/partial", "/var/cache/apt/archives/partial", "/var/cache/debconf", "/var/log/apt"} {
		w.Dir(dir, 0o755)
	}
	writePrograms(w, map[string]string{"/usr/sbin/policy-rc.d": "#!/bin/sh\nexit 101\n"}) // Start no services.
}
