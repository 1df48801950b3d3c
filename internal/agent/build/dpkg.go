package build

import (
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const dpkgDir = "/var/lib/dpkg"

// A debPackage is one stanza of dpkg's status file.
type debPackage string

var (
	// conffile matches an entry of a package's Conffiles.
	conffile = regexp.MustCompile(`(?m)^ (/etc/\S+) ([0-9a-f]{32})$`)
	// relation matches the name in each part of a field such as "a (>= 1), b:any | c".
	relation = regexp.MustCompile(`(?:^|[,|])\s*([a-z0-9][a-z0-9+.-]+)`)
)

// hostPackages returns the host's Debian packages that a sandbox counts as installed. There are none on another distribution.
func hostPackages() []debPackage {
	status, _ := os.ReadFile(dpkgDir + "/status")
	return withoutServers(parseStatus(string(status)))
}

func parseStatus(status string) (list []debPackage) {
	for stanza := range strings.SplitSeq(status, "\n\n") {
		if stanza = strings.TrimSpace(stanza); stanza != "" {
			list = append(list, debPackage(stanza))
		}
	}
	return list
}

func (p debPackage) field(name string) string {
	_, rest, _ := strings.Cut("\n"+string(p), "\n"+name+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// names returns the packages that some fields name.
func (p debPackage) names(fields ...string) (names []string) {
	for _, field := range fields {
		for _, match := range relation.FindAllStringSubmatch(p.field(field), -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// isServer reports whether the package sets up a service, such as a database, when it is installed.
func (p debPackage) isServer() bool {
	return slices.Contains([]string{"database", "httpd", "mail", "net", "web"}, p.field("Section")) && strings.Contains(string(p), "\n /etc/init.d/")
}

// withoutServers leaves out servers, and all that depends on them. What their installation made lies outside /usr, so a sandbox lacks
// it, and apt must be willing to install them again. Their programs stay in /usr.
func withoutServers(list []debPackage) []debPackage {
	gone := make(map[string]bool)
	for before := -1; before != len(list); {
		before = len(list)
		list = slices.DeleteFunc(list, func(p debPackage) bool {
			needsGone := slices.ContainsFunc(p.names("Depends", "Pre-Depends"), func(name string) bool { return gone[name] })
			if p.field("Essential") == "yes" || !p.isServer() && !needsGone {
				return false
			}
			for _, name := range p.names("Package", "Provides") {
				gone[name] = true
			}
			return true
		})
	}
	return list
}

// stockConfig returns the package's config files that are still as Debian ships them, and so hold no secret.
func (p debPackage) stockConfig() (paths []string) {
	for _, match := range conffile.FindAllStringSubmatch(string(p), -1) {
		if content, err := os.ReadFile(match[1]); err == nil && fmt.Sprintf("%x", md5.Sum(content)) == match[2] {
			paths = append(paths, match[1])
		}
	}
	return paths
}

// directories returns those that the package has in /etc and /var.
func (p debPackage) directories() (dirs []string) {
	for _, name := range []string{p.field("Package"), p.field("Package") + ":" + p.field("Architecture")} {
		files, _ := os.ReadFile(filepath.Join(dpkgDir, "info", name+".list"))
		for path := range strings.SplitSeq(string(files), "\n") {
			if strings.HasPrefix(path, "/etc/") || strings.HasPrefix(path, "/var/") {
				if info, err := os.Lstat(path); err == nil && info.IsDir() {
					dirs = append(dirs, path)
				}
			}
		}
	}
	return dirs
}
