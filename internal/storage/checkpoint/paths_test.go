package checkpoint_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/storage/checkpoint"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

func (f *fixture) savePath(name string) string {
	f.t.Helper()
	tb.Check(f.t, f.SavePaths(f.t.Context(), checkpoint.Source{Dir: f.dir, Previous: f.head}, []string{layer.Root + "/" + name}, func(name string) error {
		f.head = name
		return nil
	}))
	return f.head
}

func TestSavePathsLeavesTheRest(t *testing.T) {
	f := setUp(t)
	tb.Check(t, os.WriteFile(f.root+"other", []byte("saved"), 0o644))
	f.save()
	tb.Check(t, os.WriteFile(f.root+"other", []byte("unsaved"), 0o644))
	tb.Check(t, os.Mkdir(f.root+"new", 0o755))
	tb.Check(t, layer.HostFormat().MarkOpaque(f.root+"new")) // as overlayfs may mark any new directory
	tb.Check(t, os.WriteFile(f.root+"new/put", []byte("put, "), 0o644))
	root := f.restored(f.savePath("new/put"))
	tb.Equal(t, "the files", string(tb.Must(os.ReadFile(root+"new/put"))(t))+string(tb.Must(os.ReadFile(root+"other"))(t)), "put, saved")
}

func TestSavePathsOfADeletedFile(t *testing.T) {
	f := setUp(t)
	tb.Check(t, os.WriteFile(f.root+"deleted", nil, 0o644))
	f.save()
	tb.Check(t, os.Rename(f.root+"deleted", f.root+"unsaved"))
	tb.Equal(t, "entries", len(tb.Must(os.ReadDir(f.restored(f.savePath("deleted"))))(t)), 0)
}

// An inode that the last checkpoint has for one file may be another's by now.
func TestSavePathsOfAHardLink(t *testing.T) {
	f := setUp(t)
	tb.Check(t, os.WriteFile(f.root+"a", []byte("old"), 0o644))
	tb.Check(t, os.Link(f.root+"a", f.root+"b"))
	f.save()
	tb.Check(t, os.WriteFile(f.root+"b", []byte("new"), 0o644))
	tb.Equal(t, "the file", string(tb.Must(os.ReadFile(f.restored(f.savePath("b"))+"b"))(t)), "new")
}

// In a directory that hides the base's, overlayfs would list an old whiteout as a file.
func TestSavePathsInADirectoryMadeAnew(t *testing.T) {
	f := setUp(t)
	tb.Check(t, os.Mkdir(f.root+"dir", 0o755))
	tb.Check(t, unix.Mknod(f.root+"dir/deleted", unix.S_IFCHR, 0))
	f.save()
	tb.Check(t, os.Remove(f.root+"dir/deleted"))
	tb.Check(t, layer.HostFormat().MarkOpaque(f.root+"dir"))
	tb.Check(t, os.WriteFile(f.root+"dir/put", nil, 0o644))
	tb.Equal(t, "entries", len(tb.Must(os.ReadDir(f.restored(f.savePath("dir/put"))+"dir"))(t)), 1)
}
