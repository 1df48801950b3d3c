// Package datadir is the directory in which a server keeps everything. One
// server holds it at a time, and leaves there what local commands need to find it.
package datadir

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// ErrHeld means that another server holds the directory.
var ErrHeld = errors.New("is in use by another berth server")

// Dir is the absolute path of a data directory.
type Dir string

// Default returns berth's directory among the user's data.
func Default() string {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "berth")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "share", "berth")
	}
	return ""
}

// At returns the data directory at path, which need not exist.
func At(path string) (Dir, error) {
	if path == "" {
		return "", errors.New("there is no home directory for the data: set BERTH_DATA_DIR, or pass --data-dir")
	}
	abs, err := filepath.Abs(path)
	return Dir(abs), err
}

// Join returns the path of an entry.
func (d Dir) Join(name string) string { return filepath.Join(string(d), name) }

// Hold creates the directory if need be, and locks it until release is called
// or the process ends.
func (d Dir) Hold() (release func(), err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	if err := d.Check(); err != nil {
		return nil, err
	}
	lock := flock.New(d.Join("lock"))
	if ok, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	} else if !ok {
		return nil, d.errHeld()
	}
	if err := d.adopt(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	_ = os.Remove(d.Join("url")) // a killed server's
	return func() {
		_ = os.Remove(d.Join("url"))
		_ = lock.Close()
	}, nil
}

func (d Dir) errHeld() error {
	if url := d.URL(); url != "" {
		return fmt.Errorf("the data directory %s %w at %s", d, ErrHeld, url)
	}
	return fmt.Errorf("the data directory %s %w", d, ErrHeld)
}

// format is the version of all that the directory holds.
const format = "1"

// disposable are the entries that a server empties, replaces or deletes unasked.
var disposable = []string{"guest", "layers", "logs", "packs", "reserve", "sandboxes", "scratch", "trash", "uploads", "url"}

// Check returns why a server would refuse the directory: sandboxes could read it, it has
// another format, or it has somebody's files that a server would destroy. It changes nothing.
func (d Dir) Check() error {
	target, _ := filepath.EvalSymlinks(string(d)) // It may not exist yet.
	if strings.HasPrefix(cmp.Or(target, string(d))+"/", "/usr/") {
		return fmt.Errorf("the data directory %s is below /usr, which sandboxes can read: choose another", d)
	}
	// The entries are read first: a server that starts meanwhile writes the format before any of them.
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the data directory: %w", err)
	}
	found := d.read("format")
	if found != "" && found != format {
		return fmt.Errorf("the data directory %s has format %s, and this berth knows only %s: upgrade berth", d, found, format)
	}
	for _, entry := range entries {
		if found == "" && slices.Contains(disposable, entry.Name()) {
			return fmt.Errorf("%s is not a berth data directory, and already has %q: choose an empty one", d, entry.Name())
		}
	}
	return nil
}

// adopt makes a new directory berth's.
func (d Dir) adopt() error {
	if d.read("format") != "" {
		return nil
	}
	return errors.Join(os.Chmod(string(d), 0o700), d.write("format", format))
}

// URL returns the address that the holder has announced, or "".
func (d Dir) URL() string { return d.read("url") }

// Announce tells local commands where the holder listens.
func (d Dir) Announce(url string) error { return d.write("url", url) }

// Predates reports whether the holder was ready before a file last changed.
func (d Dir) Predates(path string) bool {
	announced, err1 := os.Stat(d.Join("url"))
	file, err2 := os.Stat(path)
	return err1 == nil && err2 == nil && file.ModTime().After(announced.ModTime())
}

// DatabaseClaim returns the id by which an outside database knows the directory, or "".
func (d Dir) DatabaseClaim() string { return d.read("database") }

// SetDatabaseClaim records that id.
func (d Dir) SetDatabaseClaim(id string) error { return d.write("database", id) }

// Token returns the stored admin key, or "".
func (d Dir) Token() string { return d.read("token") }

// EnsureToken returns the stored admin key, and makes one if there is none.
func (d Dir) EnsureToken() (string, error) { return d.ensureSecret("token") }

// EnsureLinkSecret returns the key that signs links, and makes one if there is none.
func (d Dir) EnsureLinkSecret() (string, error) { return d.ensureSecret("link-secret") }

// EnsureSealingSecret returns the key that seals the secrets in the database, and makes one if there is none.
func (d Dir) EnsureSealingSecret() (string, error) { return d.ensureSecret("secret") }

func (d Dir) ensureSecret(name string) (string, error) {
	if secret := d.read(name); secret != "" {
		return secret, nil
	}
	if _, err := os.ReadFile(d.Join(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	secret := "berth_" + strings.ToLower(rand.Text())
	return secret, d.write(name, secret)
}

// CopyIdentity gives another directory this one's keys, and then its format, which makes it a data directory.
func (d Dir) CopyIdentity(to Dir) (err error) {
	for _, name := range []string{"token", "link-secret", "secret", "format"} {
		if text := d.read(name); text != "" && err == nil {
			err = to.write(name, text)
		}
	}
	return err
}

func (d Dir) read(name string) string {
	b, _ := os.ReadFile(d.Join(name))
	return strings.TrimSpace(strings.TrimPrefix(string(b), "\ufeff"))
}

func (d Dir) write(name, text string) error {
	return d.replace(name, 0o600, strings.NewReader(text+"\n"))
}

// replace writes a file in one step, and durably.
func (d Dir) replace(name string, mode fs.FileMode, content io.Reader) error {
	tmp := d.Join(name + ".new")
	f, err := os.OpenFile(tmp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err := errors.Join(err, f.Chmod(mode), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(tmp, d.Join(name)); err != nil {
		return err
	}
	dir, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// InstallGuest returns a copy of the program at exe for sandboxes to run. The
// original may be private to its owner, or be replaced while the server runs.
func (d Dir) InstallGuest(exe string) (string, error) {
	src, err := os.Open(exe)
	if err != nil {
		return "", err
	}
	defer src.Close()
	want, err := src.Stat()
	if err != nil {
		return "", err
	}
	path := d.Join("guest")
	if have, err := os.Stat(path); err == nil && have.Size() == want.Size() && have.ModTime().Equal(want.ModTime()) && want.ModTime().Unix() > 1 {
		return path, nil
	}
	_ = os.Remove(path) // The disk may have no room for both.
	if err := d.replace("guest", 0o755, src); err != nil {
		return "", err
	}
	return path, os.Chtimes(path, want.ModTime(), want.ModTime())
}
