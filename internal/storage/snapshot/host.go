package snapshot

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// fingerprintPaths are paths that change when a package manager, or a person, changes /usr.
var fingerprintPaths = []string{
	"/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite", "/usr/lib/sysimage/rpm/rpmdb.sqlite", "/var/lib/pacman/local",
	"/etc/ld.so.cache", "/usr/bin", "/usr/lib", "/usr/local", "/usr/local/bin", "/usr/local/lib",
	"/usr/lib/node_modules", "/usr/local/lib/node_modules", "/usr/local/lib/python*/*-packages", "/usr/local/go/VERSION",
}

// HostFingerprint returns a hash that identifies the current state of the host's /usr.
func HostFingerprint() string {
	h := sha256.New()
	for _, pattern := range fingerprintPaths {
		paths, _ := filepath.Glob(pattern) // The patterns are valid.
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil {
				fmt.Fprintln(h, path, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:8])
}
