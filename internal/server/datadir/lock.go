package datadir

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked means that another server has locked the directory.
var ErrLocked = errors.New("is in use by another berth server")

// Lock creates the directory if need be, and locks it until release is called
// or the process ends.
func (d Dir) Lock() (release func(), err error) {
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
		return nil, d.errLocked()
	}
	if err := d.adopt(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	_ = os.Remove(d.Join("url")) // left behind if a server was killed
	return func() {
		_ = os.Remove(d.Join("url"))
		_ = lock.Close()
	}, nil
}

func (d Dir) errLocked() error {
	if url := d.URL(); url != "" {
		return fmt.Errorf("the data directory %s %w at %s", d, ErrLocked, url)
	}
	return fmt.Errorf("the data directory %s %w", d, ErrLocked)
}

// URL returns the address that the server has announced, or "".
func (d Dir) URL() string { return d.read("url") }

// Announce tells local commands where the server listens.
func (d Dir) Announce(url string) error { return d.write("url", url) }

// MarkCurrent notes that the server has just taken up all changes to its settings. If that fails, commands only go on warning.
func (d Dir) MarkCurrent() { _ = os.Chtimes(d.Join("url"), time.Time{}, time.Now()) }

// Predates reports whether the server last read its settings before the file at path was last modified.
func (d Dir) Predates(path string) bool {
	announced, err1 := os.Stat(d.Join("url"))
	file, err2 := os.Stat(path)
	return err1 == nil && err2 == nil && file.ModTime().After(announced.ModTime())
}
