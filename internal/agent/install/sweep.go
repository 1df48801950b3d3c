package install

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/berth/berth/internal/agent/driver"
)

// keepUnused is how long an install stays in the cache after the last server that offered it. Until then, going back to that version needs no network.
const keepUnused = 30 * 24 * time.Hour

// hold keeps the installs of clis from being swept, also those that are yet to be made, until release is called.
// It ignores errors: a cache that this user cannot write still serves, and this user cannot sweep it.
func (c Cache) hold(ctx context.Context, clis []driver.Info) (release func()) {
	_ = c.create()
	touch := func(lock *flock.Flock) { _ = os.Chtimes(lock.Path(), time.Time{}, time.Now()) }
	var held []*flock.Flock
	for _, cli := range clis {
		if cli.Package != "" {
			lock := flock.New(c.aux(idOf(cli), usedSuffix))
			_, _ = lock.TryRLockContext(ctx, lockPoll)
			touch(lock)
			held = append(held, lock)
		}
	}
	return func() {
		for _, lock := range held {
			touch(lock)
			_ = lock.Close()
		}
	}
}

// sweep removes the installs that have long been unused, and what interrupted ones have left. The empty lock files stay, since another process may have one open.
func (c Cache) sweep() (err error) {
	entries, _ := os.ReadDir(c.private()) // There may be no cache.
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), usedSuffix); ok {
			err = errors.Join(err, c.sweepOne(id))
		}
	}
	return err
}

func (c Cache) sweepOne(id string) error {
	partial, old := c.aux(id, partialSuffix), exists(c.dir(id)) && c.longUnused(id)
	if !old && !exists(partial) {
		return nil
	}
	lock := flock.New(c.aux(id, lockSuffix))
	defer lock.Close()
	if free, err := lock.TryLock(); !free {
		return err
	}
	if err := os.RemoveAll(partial); err != nil || !old {
		return err
	}
	used := flock.New(c.aux(id, usedSuffix))
	free, err := used.TryLock()
	if free {
		err = os.Rename(c.dir(id), partial) // so that no half of it is ever taken for the whole
	}
	return errors.Join(err, used.Close(), os.RemoveAll(partial))
}

func (c Cache) longUnused(id string) bool {
	used, err := os.Stat(c.aux(id, usedSuffix))
	return err == nil && time.Since(used.ModTime()) > keepUnused
}
