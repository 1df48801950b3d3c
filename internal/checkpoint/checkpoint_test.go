package checkpoint_test

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/checkpoint"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/store"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// A fixture is a layer, and a store with its latest checkpoint.
type fixture struct {
	*checkpoint.Store
	t          *testing.T
	dir, root  string
	head, path string
	db         *sql.DB
}

func setUp(t *testing.T) *fixture {
	dir := tb.TempDir(t)
	blobs := tb.Must(store.OpenBlobs(t.Context(), dir+"/blobs.db"))(t)
	f := &fixture{Store: checkpoint.New(blobs, layer.HostFormat()), t: t, dir: dir + "/layer", root: dir + "/layer/root/", path: dir + "/blobs.db"}
	f.db = tb.Must(sql.Open("sqlite", f.path+"?_pragma=busy_timeout(10000)"))(t)
	t.Cleanup(func() { _, _ = f.db.Close(), blobs.Close() })
	tb.Check(t, layer.HostFormat().Create(f.dir))
	return f
}

func (f *fixture) save() string {
	f.t.Helper()
	tb.Check(f.t, f.Save(f.t.Context(), checkpoint.Source{Dir: f.dir, Previous: f.head}, func(name string) error {
		f.head = name
		return nil
	}))
	return f.head
}

func (f *fixture) restored(name string) string {
	f.t.Helper()
	dir := tb.TempDir(f.t) + "/layer"
	tb.Check(f.t, f.Restore(f.t.Context(), name, dir))
	return dir + "/root/"
}

func (f *fixture) stored() (size int) {
	tb.Check(f.t, f.db.QueryRow(`SELECT COALESCE(SUM(LENGTH(data)), 0) FROM blobs`).Scan(&size))
	return size
}

func random(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(r.Uint32()), byte(r.Uint32())}).Read(b)
	return b
}

// describe returns all that the tree at root holds, as plain system calls see it.
func describe(t *testing.T, root string) map[string]string {
	tree, firstName := make(map[string]string), make(map[uint64]string)
	tb.Check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		name, st := strings.TrimPrefix(path, root), info.Sys().(*syscall.Stat_t)
		if info.Mode()&fs.ModeDevice != 0 {
			tree[name] = fmt.Sprint("whiteout ", st.Rdev)
			return nil
		}
		if firstName[st.Ino] == "" {
			firstName[st.Ino] = name
		}
		target, _ := os.Readlink(path)
		var content []byte
		if info.Mode().IsRegular() {
			content = tb.Must(os.ReadFile(path))(t)
		}
		tree[name] = fmt.Sprintf("%v %d:%d %d ->%s =%s %q %x", info.Mode(), st.Uid, st.Gid, info.ModTime().UnixNano(),
			target, firstName[st.Ino], tb.Must(layer.Attrs(path))(t), sha256.Sum256(content))
		return nil
	}))
	return tree
}

// change does one random thing. Many fail, for the file that they pick is of the wrong kind.
func (f *fixture) change(r *rand.Rand) {
	pick := func() string {
		names := []string{"a", "b \n", "\xff日"}
		return f.root + filepath.Join([]string{names[r.IntN(3)], names[r.IntN(3)], names[r.IntN(3)]}[:1+r.IntN(3)]...)
	}
	path, format := pick(), layer.HostFormat()
	info, err := os.Lstat(path)
	plain := err == nil && (info.Mode().IsRegular() || info.IsDir())
	switch op := r.IntN(14); {
	case op < 2:
		_ = format.Mkdir(path, 0o755)
	case op < 7 && (err != nil || info.Mode().IsRegular()):
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644); err == nil {
			end, _ := file.Seek(0, io.SeekEnd)
			at := []int64{end, end, r.Int64N(end + 1), end + 100_000}[r.IntN(4)]
			_, _ = file.WriteAt(random(r, []int{0, 10, 200_000}[r.IntN(3)]), at)
			if op == 6 {
				_ = file.Truncate(r.Int64N(2*end + 1))
			}
			_ = file.Close()
		}
	case op == 7 && err == nil:
		_ = os.RemoveAll(path)
	case op == 8:
		_ = os.Rename(path, pick())
	case op == 9 && err == nil && info.Mode()&fs.ModeDevice == 0:
		_ = os.Link(path, pick())
	case op == 10:
		_ = []func() error{
			func() error { return os.Symlink("/nowhere/"+fmt.Sprint(r.Int()), path) },
			func() error { return unix.Mkfifo(path, 0o640) },
			func() error { return unix.Mknod(path, unix.S_IFCHR, 0) },
		}[r.IntN(3)]()
	case op == 11 && plain:
		_ = format.Chown(path, r.IntN(3), r.IntN(3))
		_ = unix.Chmod(path, 0o700|r.Uint32N(0o10000))
	case op == 12 && plain:
		_ = unix.Lsetxattr(path, "user.note", random(r, 5), 0)
	case op == 13 && plain && info.IsDir():
		_ = format.MarkOpaque(path)
	}
	if _, now := os.Lstat(path); err != nil && now == nil {
		_ = format.Chown(path, 0, 0)
	}
}

func TestRandomChanges(t *testing.T) {
	for seed := range uint64(4) {
		f, r := setUp(t), rand.New(rand.NewPCG(seed, 0))
		want := make(map[string]map[string]string)
		for range 25 {
			for range 8 {
				f.change(r)
			}
			want[f.save()] = describe(t, f.root)
		}
		var kept []string
		for name := range want {
			if len(kept) < 10 {
				kept = append(kept, name)
			}
		}
		tb.Check(t, f.Collect(t.Context(), func(context.Context) ([]string, error) { return kept, nil }))
		for _, name := range kept {
			tb.Equal(t, fmt.Sprint("seed ", seed), describe(t, f.restored(name)), want[name])
		}
		tb.Check(t, f.Collect(t.Context(), func(context.Context) ([]string, error) { return nil, nil }))
		tb.Equal(t, "bytes left", f.stored(), 0)
	}
	if os.Geteuid() == 0 { // The two formats differ in owners and marks.
		tb.RerunAsNobody(t, "^Test(RandomChanges|HostileFiles)$")
	}
}

func TestCostFollowsChange(t *testing.T) {
	f, r := setUp(t), rand.New(rand.NewPCG(1, 0))
	content := random(r, 4<<20)
	for _, name := range []string{"one", "two"} {
		tb.Check(t, os.WriteFile(f.root+name, content, 0o644))
	}
	f.save()
	before := f.stored()
	tb.Equal(t, "MiB for two equal files", before>>20, 4)
	tb.Check(t, os.WriteFile(f.root+"one", append(content, "more"...), 0o644))
	tb.Check(t, os.WriteFile(f.root+"two", append([]byte("shifted"), content...), 0o644))
	if f.save(); f.stored()-before > 400<<10 {
		t.Errorf("two small changes cost %d bytes", f.stored()-before)
	}
}

func TestHostileFiles(t *testing.T) {
	f := setUp(t)
	outside := tb.TempDir(t)
	tb.Check(t, os.WriteFile(outside+"/secret", make([]byte, 1<<20), 0o644))
	tb.Check(t, os.Symlink(outside, f.root+"link"))
	tb.Check(t, unix.Mkfifo(f.root+"fifo", 0o644))
	tb.Check(t, os.WriteFile(f.root+"sparse", []byte("start"), 0o644))
	tb.Check(t, os.Truncate(f.root+"sparse", 1<<40))
	tb.Check(t, os.Mkdir(f.root+"locked", 0o755))
	tb.Check(t, os.WriteFile(f.root+"locked/file", []byte("inside"), 0))
	tb.Check(t, os.Chmod(f.root+"locked", 0))
	deep := tb.Must(os.OpenRoot(f.root))(t)
	defer deep.Close()
	tb.Check(t, deep.MkdirAll(strings.Repeat("longer-than-any-path/", 300), 0o755))

	root := f.restored(f.save())
	if f.stored() > 100<<10 {
		t.Errorf("stored %d bytes", f.stored())
	}
	sparse := tb.Must(os.Stat(root + "sparse"))(t)
	tb.Equal(t, "the sparse file", fmt.Sprint(sparse.Size(), sparse.Sys().(*syscall.Stat_t).Blocks < 100), fmt.Sprint(1<<40, true))
	for _, dir := range []string{f.root, root} {
		tb.Equal(t, "the locked directory", tb.Must(os.Stat(dir+"locked"))(t).Mode(), fs.ModeDir)
	}
	locked := tb.Must(tb.Must(f.Tree(f.head, layer.Root))(t).Child("locked"))(t)
	tb.Equal(t, "the file in it", string(tb.Must(io.ReadAll(tb.Must(tb.Must(locked.Child("file"))(t).Open())(t)))(t)), "inside")
}

func TestWritesThroughMmap(t *testing.T) {
	f := setUp(t)
	tb.Check(t, os.WriteFile(f.root+"mapped", []byte("0"), 0o644))
	file := tb.Must(os.OpenFile(f.root+"mapped", os.O_RDWR, 0))(t)
	defer file.Close()
	page := tb.Must(unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED))(t)
	defer func() { tb.Check(t, unix.Munmap(page)) }()
	page[0] = '1'
	recent := f.save()
	tb.Eventually(t, "its ctime is old enough to be relied on", func() bool {
		return f.save() != recent || time.Since(tb.Must(file.Stat())(t).ModTime()) > time.Second
	})
	page[0] = '2'
	tb.Equal(t, "the file", string(tb.Must(os.ReadFile(f.restored(f.save())+"mapped"))(t)), "2")
}

func TestDamageIsReported(t *testing.T) {
	f := setUp(t)
	tb.Check(t, os.WriteFile(f.root+"file", []byte("the truth"), 0o644))
	f.save()
	tb.Must(f.db.Exec(`UPDATE blobs SET data = $1 WHERE data = $2`, []byte("the trash"), []byte("the truth")))(t)
	tb.Equal(t, "restore", fault.Code(f.Restore(t.Context(), f.head, tb.TempDir(t)+"/layer")), "checkpoint_damaged")
	content, err := io.ReadAll(tb.Must(tb.Must(tb.Must(f.Tree(f.head, layer.Root))(t).Child("file"))(t).Open())(t))
	tb.Equal(t, "read", string(content)+fault.Code(err), "checkpoint_damaged")

	tb.Check(t, os.WriteFile(f.root+"again", []byte("the truth"), 0o644))
	tb.Equal(t, "the same content, saved again", string(tb.Must(os.ReadFile(f.restored(f.save())+"again"))(t)), "the truth")
}

// Content comes back just after it has become garbage, while collections run without a pause.
func TestCollectWhileSaving(t *testing.T) {
	f := setUp(t)
	var mu sync.Mutex
	var listed []string
	ctx, stop := context.WithCancel(t.Context())
	var collector sync.WaitGroup
	defer collector.Wait()
	defer stop()
	collector.Go(func() {
		for ctx.Err() == nil {
			_ = f.Collect(ctx, func(context.Context) ([]string, error) {
				mu.Lock()
				defer mu.Unlock()
				return listed, nil
			})
		}
	})
	for i := range 150 {
		want := fmt.Sprint("content ", i%2)
		tb.Check(t, os.WriteFile(f.root+"file", []byte(want), 0o644))
		tb.Check(t, f.Save(ctx, checkpoint.Source{Dir: f.dir, Previous: f.head}, func(name string) error {
			mu.Lock()
			defer mu.Unlock()
			f.head, listed = name, []string{name}
			return nil
		}))
		tb.Equal(t, "the file", string(tb.Must(os.ReadFile(f.restored(f.head)+"file"))(t)), want)
	}
}
