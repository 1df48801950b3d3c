// Package datadir manages the directory in which a server keeps its data. One server locks it at a time, and
// writes its URL and admin key there for local commands.
package datadir

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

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

// DatabaseClaim returns the id under which a PostgreSQL database is paired with this directory, or "".
func (d Dir) DatabaseClaim() string { return d.read("database") }

// SetDatabaseClaim records that id.
func (d Dir) SetDatabaseClaim(id string) error { return d.write("database", id) }

// AgentsDigest returns the digest of the agents that this node's berth.toml last had, or "".
func (d Dir) AgentsDigest() string { return d.read("agents") }

// SetAgentsDigest records that digest.
func (d Dir) SetAgentsDigest(digest string) error { return d.write("agents", digest) }

func (d Dir) read(name string) string {
	b, _ := os.ReadFile(d.Join(name))
	return strings.TrimSpace(strings.TrimPrefix(string(b), "\ufeff"))
}

func (d Dir) write(name, text string) error {
	return d.replace(name, 0o600, []byte(text+"\n"))
}

// replace writes a file atomically and durably.
func (d Dir) replace(name string, mode fs.FileMode, content []byte) error {
	tmp := d.Join(name + ".new")
	f, err := os.OpenFile(tmp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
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

// InstallGuest returns the path of a copy of the program that sandboxes run.
func (d Dir) InstallGuest(program []byte) (string, error) {
	path := d.Join("guest")
	if have, _ := os.ReadFile(path); bytes.Equal(have, program) {
		return path, nil
	}
	_ = os.Remove(path) // The disk may have no room for both.
	// Block forks: a child that inherited the file open for writing would make exec fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, d.replace("guest", 0o755, program)
}
