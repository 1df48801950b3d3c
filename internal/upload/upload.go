// Package upload keeps files that are sent before there is a sandbox to put them in.
package upload

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
)

// Lifetime is how long a file is kept, at least.
const Lifetime = 24 * time.Hour

// A Store is a directory of uploads.
type Store string

// Open returns the store in dir, without the files that have expired.
func Open(dir string) (Store, error) {
	return Store(dir), errors.Join(os.MkdirAll(dir, 0o700), Store(dir).expire())
}

func (s Store) expire() error {
	entries, err := os.ReadDir(string(s))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > Lifetime {
			s.Remove(entry.Name())
		}
	}
	return err
}

// Put stores a file under a new id.
func (s Store) Put(content io.Reader) (id string, size int64, err error) {
	id = ident.New("upload")
	f, err := os.OpenFile(filepath.Join(string(s), id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", 0, err
	}
	size, err = io.Copy(f, content)
	if err = errors.Join(err, f.Close(), s.expire()); err != nil {
		s.Remove(id)
	}
	return id, size, err
}

// Get opens a file.
func (s Store) Get(id string) (*os.File, error) {
	f, err := os.OpenInRoot(string(s), id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.NotFound.New("file_not_found", "The upload %.40q has expired.", id)
	}
	return f, err
}

// Remove deletes a file, if it can.
func (s Store) Remove(id string) { _ = os.Remove(filepath.Join(string(s), id)) }
