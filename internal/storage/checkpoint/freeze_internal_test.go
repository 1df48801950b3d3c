package checkpoint

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

func TestALargeFileIsReadWhileItsWritersRun(t *testing.T) {
	dir := tb.TempDir(t)
	blobs := tb.Must(db.OpenBlobs(t.Context(), dir+"/blobs.db"))(t)
	defer blobs.Close()
	store, root := New(blobs, layer.HostFormat()), dir+"/layer/root/"
	tb.Check(t, layer.HostFormat().Create(dir+"/layer"))
	bytesRead := func() (n int64) {
		text, _ := os.ReadFile("/proc/self/io")
		_, _ = fmt.Sscanf(string(text), "rchar: %d", &n)
		return n
	}

	const size = largeFile + 1<<20
	var freezes int
	var readFrozen int64
	freeze := func() (thaw func()) {
		if freezes++; freezes == 1 { // as when a turn has just ended
			tb.Check(t, os.WriteFile(root+"large", make([]byte, size), 0o644))
		}
		before := bytesRead()
		return func() {
			if readFrozen += bytesRead() - before; freezes == 1 {
				_ = os.WriteFile(root+"a later file", nil, 0o644) // Its absence fails the test.
			}
		}
	}
	before := bytesRead()
	var name string
	tb.Check(t, store.Save(t.Context(), Source{Dir: dir + "/layer", Freeze: freeze}, func(saved string) error { name = saved; return nil }))
	if read := bytesRead() - before; read < size || readFrozen > 1<<20 {
		t.Errorf("of %d bytes that were read, %d were read while frozen", read, readFrozen)
	}
	saved := tb.Must(store.Tree(name, layer.Root))(t)
	tb.Equal(t, "what was there at the last freeze", tb.Must(saved.Names())(t), []string{"a later file", "large"})
}

func TestAFreezeEndsWithinARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, lasted := time.Now(), make(chan time.Duration, 1)
		f := &freeze{thaw: sync.OnceFunc(func() { lasted <- time.Since(began) }), left: maxFreeze}
		f.during(func() { time.Sleep(maxFreeze / 2) })
		f.during(func() { time.Sleep(time.Minute) })
		tb.Equal(t, "its length", <-lasted, maxFreeze)
	})
}
