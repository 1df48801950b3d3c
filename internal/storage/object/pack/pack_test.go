package pack_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/checkpoint"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/object/bucket"
	"github.com/berth/berth/internal/storage/object/pack"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// A cluster is a database, and a bucket behind a proxy that counts.
type cluster struct {
	t        *testing.T
	db       *db.DB
	bucket   *bucket.Bucket
	requests atomic.Int64
	away     atomic.Bool
	afterPut atomic.Pointer[func()] // is called once, before the next upload is answered
	listed   sync.Map               // of checkpoints, by a name of the test's
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c, s3 := &cluster{t: t}, tb.SharedS3(t)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s3.Address})
	forward.Transport = &http.Transport{DisableKeepAlives: true}
	forward.ModifyResponse = func(resp *http.Response) error {
		if resp.Request.Method == http.MethodPut {
			if f := c.afterPut.Swap(nil); f != nil {
				(*f)()
			}
		}
		return nil
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.requests.Add(1); c.away.Load() {
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	getenv := tb.Getenv(s3.NewBucket(t)...)
	c.bucket = tb.Must(bucket.Open(strings.Replace(getenv("BERTH_BLOB_URL"), "http://"+s3.Address, proxy.URL, 1), getenv))(t)
	c.db = tb.Must(db.OpenPostgres(t.Context(), tb.SharedPostgres(t).NewDatabase(t)))(t)
	t.Cleanup(func() {
		c.bucket.Close()
		proxy.Close()
		tb.Check(t, c.db.Close())
	})
	return c
}

type node struct {
	*cluster
	*checkpoint.Store
	packs *pack.Store
	cache string
}

// node returns one with nothing in its cache.
func (c *cluster) node() node {
	dir := c.t.TempDir()
	packs := tb.Must(pack.Open(c.t.Context(), c.db, c.bucket, dir, 20e6))(c.t)
	c.t.Cleanup(packs.Close)
	return node{c, checkpoint.NewPacked(packs, layer.HostFormat()), packs, dir}
}

// save lists a checkpoint of numbered files.
func (n node) save(as string, files ...string) error {
	dir := n.t.TempDir()
	for i, text := range files {
		path := filepath.Join(dir, layer.Root, fmt.Sprint(i/100), fmt.Sprint(i))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return n.Save(n.t.Context(), checkpoint.Source{Dir: dir}, func(name string) error {
		n.listed.Store(as, name)
		return nil
	})
}

func (n node) check(as string, files ...string) error {
	name, _ := n.listed.Load(as)
	dir := n.t.TempDir() + "/layer"
	if err := n.Restore(n.t.Context(), name.(string), dir); err != nil {
		return err
	}
	for i, text := range files {
		if got, err := os.ReadFile(filepath.Join(dir, layer.Root, fmt.Sprint(i/100), fmt.Sprint(i))); string(got) != text {
			return fmt.Errorf("file %d differs: %w", i, err)
		}
	}
	return nil
}

// mark begins a collection, and returns the rest of it.
func (n node) mark() (sweep func() error) {
	ctx := n.t.Context()
	last, _, err1 := n.db.LastCollection(ctx)
	c, err2 := n.db.BeginCollection(ctx, last, time.Now())
	var names []string
	for _, name := range n.listed.Range {
		names = append(names, name.(string))
	}
	used, err3 := n.Mark(ctx, names)
	if now, _, _ := n.db.LastCollection(ctx); err3 != nil && now > last+1 { // A later collection has taken what is no longer listed.
		err3 = db.ErrSuperseded
	}
	return func() error {
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		return errors.Join(n.packs.Sweep(ctx, c, used), n.packs.SweepStrays(ctx, c, time.Now().Add(time.Hour)))
	}
}

func (c *cluster) objects() (keys []string, size int64) {
	for object, err := range c.bucket.List(c.t.Context(), "packs/") {
		tb.Check(c.t, err)
		keys, size = append(keys, object.Key), size+object.Size
	}
	return keys, size
}

func noise(size int) string {
	b := make([]byte, size)
	_, _ = rand.Read(b)
	return string(b)
}

func TestSmallFiles(t *testing.T) {
	c, files := newCluster(t), make([]string, 2000)
	if os.Getenv("BERTH_TEST_FULL") != "" {
		files = make([]string, 50_000)
	}
	for i := range files {
		files[i] = strings.Repeat(fmt.Sprintf("export const n%05d = 0;\n", i), 40)
	}
	began := time.Now()
	tb.Check(t, c.node().save("a", files...))
	toSave, saved := c.requests.Swap(0), time.Now()
	tb.Check(t, c.node().check("a", files...))
	toRestore := c.requests.Load()
	_, size := c.objects()
	t.Logf("%d files are %d bytes; %d requests to write and save in %v, %d to restore and read in %v", len(files), size, toSave, saved.Sub(began), toRestore, time.Since(saved))
	if most := int64(1 + len(files)/5000); toSave > most || toRestore > most || size > int64(200*len(files)) {
		t.Error("that is too much")
	}
}

func TestCacheIsBounded(t *testing.T) {
	c, large := newCluster(t), noise(30e6)
	writer, reader := c.node(), c.node()
	tb.Check(t, errors.Join(writer.save("a", large), reader.check("a", large)))
	for _, n := range []node{writer, reader} {
		var size int64
		for _, entry := range tb.Must(os.ReadDir(n.cache))(t) {
			size += tb.Must(entry.Info())(t).Size()
		}
		if size == 0 || size > 20e6 {
			t.Error("the cache has", size)
		}
	}
}

func TestDamage(t *testing.T) {
	c, text := newCluster(t), noise(1000)
	n := c.node()
	tb.Check(t, n.save("a", text))
	keys, _ := c.objects()
	tb.Check(t, os.Truncate(filepath.Join(n.cache, filepath.Base(keys[0])), 20))
	tb.Check(t, n.check("a", text)) // It was only the copy.

	data := tb.Must(c.bucket.Get(t.Context(), keys[0]))(t)
	data[len(data)-500]++
	tb.Check(t, c.bucket.Put(t.Context(), keys[0], data))
	tb.Equal(t, "a damaged object", fault.Code(c.node().check("a", text)), "checkpoint_damaged")
	tb.Check(t, errors.Join(c.node().save("b", text), c.node().check("b", text)))
}

func TestAwayAndBack(t *testing.T) {
	c := newCluster(t)
	tb.Check(t, errors.Join(pack.Pair(t.Context(), c.db, c.bucket), c.node().save("a", "one")))
	n := c.node()
	c.away.Store(true)
	for _, err := range []error{n.packs.Ping(t.Context()), n.check("a"), n.save("b", "two")} {
		tb.Equal(t, "while it is away", fault.Code(err), "bucket_unavailable")
	}
	_, listed := c.listed.Load("b")
	tb.Equal(t, "listed", listed, false)
	c.away.Store(false)
	tb.Check(t, errors.Join(n.packs.Ping(t.Context()), n.check("a", "one"), n.save("b", "two")))
}

func TestNodesPairAtOnce(t *testing.T) {
	c, errs := newCluster(t), make([]error, 8)
	var nodes sync.WaitGroup
	for i := range errs {
		nodes.Go(func() { errs[i] = pack.Pair(t.Context(), c.db, c.bucket) })
	}
	nodes.Wait()
	tb.Check(t, errors.Join(errs...))
}

func TestCollection(t *testing.T) {
	c, kept, dropped := newCluster(t), noise(10e3), noise(100e3)
	n, stale := c.node(), c.node()
	tb.Check(t, errors.Join(n.save("a", kept, dropped), n.save("b", kept), c.bucket.Put(t.Context(), "packs/pack_stray", []byte(dropped))))
	tb.Check(t, stale.check("b"))
	c.listed.Delete("a")
	tb.Eventually(t, "only what is used is left", func() bool {
		tb.Check(t, n.mark()())
		_, size := c.objects()
		return size < 12e3
	})
	tb.Check(t, errors.Join(stale.check("b", kept), c.node().check("b", kept)))
}

func TestCollectionRaces(t *testing.T) {
	// garbage returns a cluster with a text that nothing lists or pins.
	garbage := func(t *testing.T) (*cluster, string) {
		c, text := newCluster(t), noise(10e3)
		n := c.node()
		tb.Check(t, n.save("old", text))
		n.packs.Close()
		c.listed.Delete("old")
		return c, text
	}
	t.Run("a save between mark and sweep", func(t *testing.T) {
		c, text := garbage(t)
		sweep, n := c.node().mark(), c.node()
		tb.Check(t, n.save("new", text))
		n.packs.Close()
		tb.Check(t, errors.Join(sweep(), c.node().check("new", text)))
	})
	t.Run("a collection between upload and index", func(t *testing.T) {
		c, text := garbage(t)
		collector := c.node()
		c.afterPut.Store(new(func() {
			if err := collector.mark()(); err != nil {
				t.Error(err)
			}
		}))
		tb.Check(t, errors.Join(c.node().save("new", text, "more"), c.node().check("new", text, "more")))
	})
	t.Run("a collector that was paused", func(t *testing.T) {
		c, text := garbage(t)
		sweep, n := c.node().mark(), c.node()
		tb.Check(t, n.save("new", text))
		n.packs.Close()
		tb.Check(t, c.node().mark()())
		tb.Equal(t, "superseded", errors.Is(sweep(), db.ErrSuperseded), true)
		tb.Check(t, c.node().check("new", text))
	})
	t.Run("all at once", func(t *testing.T) {
		c, texts := newCluster(t), []string{noise(9e3), noise(9e3), noise(30e3), noise(1e3)}
		saving, done := context.WithCancel(t.Context())
		var savers, collectors sync.WaitGroup
		for i := range 2 {
			saver, collector := c.node(), c.node()
			collectors.Go(func() {
				for saving.Err() == nil {
					if err := collector.mark()(); err != nil && !errors.Is(err, db.ErrSuperseded) {
						t.Error(err)
						return
					}
					time.Sleep(time.Duration(30+70*i) * time.Millisecond)
				}
			})
			savers.Go(func() {
				for round := range 20 {
					files, n := slices.Clone(texts[(round+i)%4:]), c.node()
					err := n.save(fmt.Sprint(i), files...)
					n.packs.Close()
					if err = errors.Join(err, saver.check(fmt.Sprint(i), files...), c.node().check(fmt.Sprint(i), files...)); err != nil {
						t.Error(err)
					}
				}
			})
		}
		savers.Wait()
		done()
		collectors.Wait()
	})
}

func TestNothingIsCollectedWhileAPackIsMissing(t *testing.T) {
	c, large := newCluster(t), noise(17e6)
	tb.Check(t, c.node().save("a", large))
	keys, _ := c.objects()
	for _, key := range keys {
		data := tb.Must(c.bucket.Get(t.Context(), key))(t)
		tb.Check(t, c.bucket.Delete(t.Context(), key))
		if err := c.node().mark()(); fault.Code(err) != "checkpoint_damaged" {
			tb.Check(t, err)
		}
		tb.Check(t, c.bucket.Put(t.Context(), key, data))
	}
	tb.Check(t, c.node().check("a", large))
}
