// Package trust records which settings of which files the user has accepted.
package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Record is what the user has accepted of one file. It holds only hashes, since a setting may be a key.
type Record struct {
	file, path string
	hashes     []string // sorted
}

// Open returns a file's record, which is empty at first. Records are in the user's config directory, and not in
// the data directory, which an untrusted file could choose.
func Open(file string) (*Record, error) {
	home, err := os.UserConfigDir()
	if err != nil {
		return nil, fmt.Errorf("there is nowhere to remember trust, so name the file with --config: %w", err)
	}
	// Resolve only the directory: a symlink to the file from elsewhere needs its own trust, since its relative paths differ.
	dir, err := filepath.Abs(filepath.Dir(file))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	r := &Record{file: filepath.Join(dir, filepath.Base(file))}
	r.path = filepath.Join(home, "berth", "trusted", r.hash(""))
	text, err := os.ReadFile(r.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r.hashes = strings.Fields(string(text))
	return r, nil
}

// Has reports whether a setting is among those that were accepted.
func (r *Record) Has(setting string) bool { return slices.Contains(r.hashes, r.hash(setting)) }

// Is reports whether exactly these settings were accepted. A subset is not enough: if a file dropped its key but
// kept its URL, the user's own key would be sent there.
func (r *Record) Is(settings []string) bool { return slices.Equal(r.hashes, r.hashAll(settings)) }

// Accept replaces the record.
func (r *Record) Accept(settings []string) error {
	if r.Is(settings) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(r.path), 0o700); err != nil {
		return err
	}
	r.hashes = r.hashAll(settings)
	return os.WriteFile(r.path, []byte(strings.Join(r.hashes, "\n")), 0o600)
}

func (r *Record) hash(setting string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(r.file+"\x00"+setting)))
}

func (r *Record) hashAll(settings []string) (hashes []string) {
	for _, setting := range settings {
		hashes = append(hashes, r.hash(setting))
	}
	slices.Sort(hashes)
	return hashes
}
