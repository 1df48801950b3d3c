package build

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
	"github.com/berth/berth/internal/storage/fs/layer"
)

var (
	// conffile matches an entry of a package's Conffiles in dpkg's status.
	conffile = regexp.MustCompile(`(?m)^ (/etc/\S+) ([0-9a-f]{32})$`)
	// foreignConfig matches config for the host's own services, including apt's hooks into them.
	foreignConfig = regexp.MustCompile(`^/etc/(apt/apt\.conf\.d|ssh|profile\.d)/`)
	userinfo      = regexp.MustCompile(`://[^/\s]*@`)
)

const aptConfig = `APT::Sandbox::User "root";
APT::Install-Recommends "false";
`

// writeApt writes what apt-get needs to install into the host's /usr. It goes
// in a layer below the generated /etc, and holds no secret of the host's.
func writeApt(w *layer.Writer) {
	status, err := os.ReadFile("/var/lib/dpkg/status")
	if err != nil {
		return
	}
	// Packages' scripts expect each other's config files. Only those that are
	// still as Debian ships them are copied.
	written := make(map[string]bool)
	for _, match := range conffile.FindAllSubmatch(status, -1) {
		path := string(match[1])
		if content, err := os.ReadFile(path); err == nil && !written[path] && !foreignConfig.MatchString(path) &&
			!strings.HasPrefix(path, "/etc/apt/") && fmt.Sprintf("%x", md5.Sum(content)) == string(match[2]) {
			written[path] = true
			w.CopyPublic(path, path)
		}
	}
	for _, path := range []string{"/var/lib/dpkg", "/etc/apt/keyrings", "/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d", "/etc/apt/preferences.d"} {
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
	w.File("/usr/sbin/policy-rc.d", 0o755, strings.NewReader("#!/bin/sh\nexit 101\n")) // Start no services.
	writeFiles(w, map[string]string{"/etc/apt/apt.conf.d/50berth": aptConfig})
}

// systemAccounts returns the host's system users or groups, other than root,
// with nothing but their names and ids. dpkg stops at one that it cannot find.
func systemAccounts(path string) string {
	content, _ := os.ReadFile(path)
	var accounts strings.Builder
	for line := range strings.Lines(string(content)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < 4 {
			continue
		}
		switch id, _ := strconv.Atoi(fields[2]); {
		case id <= 0 || id >= 1000:
		case len(fields) == 4:
			fmt.Fprintf(&accounts, "%s:x:%d:\n", fields[0], id)
		default:
			fmt.Fprintf(&accounts, "%s:x:%d:%s::/nonexistent:/usr/sbin/nologin\n", fields[0], id, fields[3])
		}
	}
	return accounts.String()
}
