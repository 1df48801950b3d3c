// Package upload keeps files that are sent before there is a sandbox to put them in.
package upload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/tenant"
)

// Lifetime is how long a file is kept, at least.
const Lifetime = 24 * time.Hour

// maxKept is how much of one tenant's is kept at once, in bytes.
const maxKept = 10 << 30

// A Store is a directory of uploads. Each one's id ends with a mark of its tenant.
type Store string

func mark(ctx context.Context) string {
	return fmt.Sprintf("_%.8x", sha256.Sum256([]byte(tenant.Of(ctx))))
}

// Open returns the store in dir, without the files that have expired.
func Open(dir string) (Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	_, err := Store(dir).expire("")
	return Store(dir), err
}

// expire also returns the room that the files with a mark take.
func (s Store) expire(mark string) (kept int64, _ error) {
	entries, err := os.ReadDir(string(s))
	for _, entry := range entries {
		switch info, err := entry.Info(); {
		case err != nil:
		case time.Since(info.ModTime()) > Lifetime:
			s.Remove(entry.Name())
		case strings.HasSuffix(entry.Name(), mark):
			kept += max(info.Size(), 1<<20) // so that their number is bounded too
		}
	}
	return kept, err
}

// Put stores a file of the tenant's under a new id.
func (s Store) Put(ctx context.Context, content io.Reader) (id string, size int64, err error) {
	if kept, err := s.expire(mark(ctx)); err != nil || kept >= maxKept {
		return "", 0, cmp.Or(err, error(fault.TooLarge.New("too_large", "This tenant has reached its limit of %d GiB of uploads in a day.", maxKept>>30)))
	}
	id = ident.New("upload") + mark(ctx)
	f, err := os.OpenFile(filepath.Join(string(s), id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", 0, err
	}
	size, err = io.Copy(f, content)
	if err = errors.Join(err, f.Close()); err != nil {
		s.Remove(id)
	}
	return id, size, err
}

// Find opens one of the tenant's files.
func (s Store) Find(ctx context.Context, id string) (*os.File, error) {
	if !strings.HasSuffix(id, mark(ctx)) {
		return nil, gone(id)
	}
	return s.Get(id)
}

// Get opens anyone's file.
func (s Store) Get(id string) (*os.File, error) {
	f, err := os.OpenInRoot(string(s), id)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, gone(id)
	}
	return f, err
}

func gone(id string) error {
	return fault.NotFound.New("file_not_found", "The upload %.60q has expired.", id)
}

// Remove deletes a file, if it can.
func (s Store) Remove(id string) {
	if id != "" {
		_ = os.Remove(filepath.Join(string(s), id))
	}
}
