package cache_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/object/cache"
	tb "github.com/berth/berth/internal/testbed"
)

func open(t *testing.T) *cache.Dir {
	return tb.Must(cache.Open(t.TempDir(), 2, func(string) int64 { return 1 }, os.Remove))(t)
}

func TestTheOldestUnusedGoesFirst(t *testing.T) {
	d := open(t)
	use := func(name string) func() {
		return tb.Must(d.Use(t.Context(), name, func(path string) error { return os.WriteFile(path, nil, 0o600) }))(t)
	}
	defer use("held")()
	use("old")()
	use("new")()
	tb.Equal(t, "what is left", tb.Must(filepath.Glob(d.Path("*")))(t), []string{d.Path("held"), d.Path("new")})
}

func TestWaitersShareAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, began := open(t), time.Now()
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() {
				_, err := d.Use(t.Context(), "a", func(string) error {
					time.Sleep(time.Second)
					return fault.Unavailable.New("away", "It is away.")
				})
				tb.Equal(t, "the error", fault.Code(err), "away")
			})
		}
		readers.Wait()
		tb.Equal(t, "the time", time.Since(began), time.Second)
	})
}
