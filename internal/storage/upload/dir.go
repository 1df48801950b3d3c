package upload

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/storage/fs/space"
)

// Open returns the store in a directory, without the files that have expired.
func Open(ctx context.Context, path string) (Store, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return Store{}, err
	}
	return open(ctx, dir(path))
}

type dir string

func (d dir) put(ctx context.Context, id string, content io.Reader) (int64, error) {
	f, err := os.OpenFile(filepath.Join(string(d), id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(f, space.Disk(d).Budget().Reader(content))
	if err = errors.Join(err, f.Close()); err != nil {
		_ = d.remove(ctx, id)
	}
	return size, err
}

func (d dir) get(_ context.Context, id string) (io.ReadSeekCloser, error) {
	f, err := os.OpenInRoot(string(d), id)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (d dir) remove(_ context.Context, id string) error {
	return os.Remove(filepath.Join(string(d), id))
}

func (d dir) list(context.Context, string) (files []file, _ error) {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, file{entry.Name(), info.Size(), info.ModTime()})
		}
	}
	return files, err
}
