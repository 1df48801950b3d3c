package build

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/guest/sudo"
	"github.com/berth/berth/internal/sandbox/guest/wire"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// hostFiles are the only host files outside /usr that a sandbox gets. Programs in /usr do not work without them.
var hostFiles = []string{
	"/etc/alternatives", "/etc/ld.so.c*", "/etc/java-*", "/etc/fonts",
	"/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust/extracted", "/etc/ca-certificates/extracted",
}

// hiddenDirs hold settings, and so perhaps tokens.
var hiddenDirs = []string{"/usr/etc", "/usr/local/etc"}

// CheckHost reports whether the host's /usr can be a base.
func CheckHost() error {
	if _, err := os.Readlink("/bin"); err != nil {
		return errors.New("/bin is not a link into /usr, so /usr alone is not a whole system. Use a distribution with a merged /usr (on Debian, install usrmerge)")
	}
	if _, err := os.Stat("/usr/bin/bash"); err != nil {
		return errors.New("/usr/bin/bash is missing, and the CLIs run their commands with it. Install bash")
	}
	return nil
}

// writeSkeleton writes what every sandbox has, whatever its base.
func writeSkeleton(w *layer.Writer, configFiles map[string]string) {
	for _, dir := range []string{"/dev", "/proc", "/run", "/sys", "/usr", sandbox.Home, sandbox.Workspace} {
		w.Dir(dir, 0o755)
	}
	w.Dir("/tmp", 0o777|fs.ModeSticky)
	w.Symlink("/vercel/sandbox", sandbox.Workspace)
	w.Symlink("/home/vercel-sandbox", sandbox.Home)
	w.Symlink("/etc/ld.so.preload", sandbox.PreloadPath)
	writeFiles(w, configFiles)
	writeFiles(w, map[string]string{
		"/etc/hostname":               "sandbox\n",
		"/etc/hosts":                  "127.0.0.1 localhost sandbox\n::1 localhost\n",
		"/etc/resolv.conf":            "nameserver " + wire.Nameserver + "\n",
		sandbox.Home + "/.ssh/config": "StrictHostKeyChecking accept-new\n", // Nobody is there to be asked.
		sandbox.Home + "/.gitconfig":  "[user]\n\tname = agent\n\temail = agent@sandbox.invalid\n[init]\n\tdefaultBranch = main\n",
	})
	writePrograms(w, map[string]string{driver.BinDir + "/sudo": guestProgram(sudo.SudoCommand)})
}

func writeHostLinks(w *layer.Writer) {
	for _, name := range []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"} {
		if target, err := os.Readlink(name); err == nil {
			w.Symlink(name, target)
		}
	}
}

// writeHostSystem writes what makes a working system of the host's /usr.
func writeHostSystem(w *layer.Writer) {
	writeHostLinks(w)
	w.Dir("/var/tmp", 0o777|fs.ModeSticky)
	for _, dir := range []string{"/var/log", "/mnt", "/srv"} {
		w.Dir(dir, 0o755)
	}
	w.Symlink("/root", sandbox.Home)
	w.Symlink("/var/run", "/run")
	w.Symlink("/var/lock", "/run/lock")
	w.Symlink("/etc/mtab", "/proc/mounts")
	w.Symlink("/etc/os-release", "../usr/lib/os-release")
	writeFiles(w, map[string]string{
		"/etc/nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n",
		"/etc/profile":       "for f in /etc/profile.d/*.sh; do if [ -r \"$f\" ]; then . \"$f\"; fi; done; unset f\n",
		// Chromium's own sandbox needs namespaces, and it refuses root without this flag. Debian's script reads this directory.
		"/etc/chromium.d/berth": `export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox --disable-background-networking"` + "\n",
	})
	writeAccounts(w)
	for _, pattern := range hostFiles {
		matches, _ := filepath.Glob(pattern) // The patterns are valid.
		for _, path := range matches {
			w.CopyPublic(path, path)
		}
	}
	// OpenSSL and Go then trust the gateway even in a program that has lost its variables.
	w.Symlink("/etc/ssl/certs/berth.pem", sandbox.AuthorityPath)
	w.Symlink("/etc/ssl/certs/"+egress.AuthorityHash+".0", "berth.pem")
	for _, dir := range hiddenDirs {
		w.Hide(dir)
	}
	// A merged directory has the owner of its top layer. So these can be
	// written to even where the host's /usr belongs to nobody.
	for _, pattern := range []string{"/usr/local/*", "/usr/local/lib/*", "/usr/local/lib/python*/*-packages"} {
		matches, _ := filepath.Glob(pattern)
		for _, path := range matches {
			if info, err := os.Lstat(path); err == nil && info.IsDir() && info.Mode()&0o005 == 0o005 {
				w.Dir(path, 0o755)
			}
		}
	}
}

func writePrograms(w *layer.Writer, scripts map[string]string) {
	for path, content := range scripts {
		w.File(path, 0o755, strings.NewReader(content))
	}
}

func writeFiles(w *layer.Writer, files map[string]string) {
	for path, content := range files {
		w.File(path, 0o644, strings.NewReader(content))
	}
}
