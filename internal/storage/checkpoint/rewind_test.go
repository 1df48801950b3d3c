package checkpoint_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/storage/checkpoint"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

// rewind takes the layer, which has just been saved, to a checkpoint.
func (f *fixture) rewind(ctx context.Context, to string) error {
	trash := tb.Must(layer.OpenTrash(f.dir + "-trash"))(f.t)
	defer trash.Close()
	r := checkpoint.Rewinding{Dir: f.dir, From: f.head, To: to, Discard: trash.Put}
	f.head = to
	return f.Rewind(ctx, r, func(name string) error {
		f.head = name
		return nil
	})
}

// fork goes on in a new layer, restored from a checkpoint.
func (f *fixture) fork(name string) {
	f.head, f.root = name, f.restored(name)
	f.dir = strings.TrimSuffix(f.root, "/root/")
}

// settle saves until every ctime is old enough to be relied on.
func (f *fixture) settle() string {
	last := tb.TempDir(f.t) + "/last"
	tb.Check(f.t, os.WriteFile(last, nil, 0o644))
	began := tb.Must(os.Stat(last))(f.t).ModTime()
	tb.Eventually(f.t, "the files' clock has moved on", func() bool {
		tb.Check(f.t, os.WriteFile(last, []byte("x"), 0o644))
		return tb.Must(os.Stat(last))(f.t).ModTime().Sub(began).Milliseconds() > 30
	})
	return f.save()
}

// A fuse is a context that ends once it has been asked a number of times.
type fuse struct {
	context.Context
	left chan struct{}
}

func newFuse(ctx context.Context, times int) fuse { return fuse{ctx, make(chan struct{}, times)} }

func (f fuse) Err() error {
	select {
	case f.left <- struct{}{}:
		return nil
	default:
		return context.Canceled
	}
}

func TestRandomRewinds(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			f, r := setUp(t), rand.New(rand.NewPCG(seed, 1))
			// Ballast is never changed. After a fork, it is enough for a rewind to store a checkpoint of its own.
			tb.Check(t, os.WriteFile(f.root+"ballast", nil, 0o644))
			tb.Check(t, errors.Join(os.Truncate(f.root+"ballast", 1<<30), layer.HostFormat().Chown(f.root+"ballast", 0, 0)))
			var kept []string
			want := make(map[string]map[string]string)
			for round := range 40 {
				for range oneOf(r, 1, 5, 40) {
					f.change(r)
				}
				if oneOf(r, f.save, f.save, f.save, f.settle)(); r.IntN(4) == 0 {
					tb.Equal(t, fmt.Sprint("the save of round ", round), describe(t, f.restored(f.head)), describe(t, f.root))
				}
				kept, want[f.head] = append(kept, f.head), describe(t, f.root)
				to := oneOf(r, oneOf(r, kept...), kept[max(0, len(kept)-2)])
				switch r.IntN(6) {
				case 0, 1:
					continue
				case 2:
					f.fork(to)
				case 3: // A rewind that is cut short must say so.
					if f.rewind(newFuse(t.Context(), r.IntN(12)), to) != nil {
						f.fork(to)
					}
				default:
					tb.Check(t, f.rewind(t.Context(), to))
				}
				tb.Check(t, f.Collect(t.Context(), func(context.Context) ([]string, error) { return append([]string{f.head}, kept...), nil }))
				tb.Equal(t, fmt.Sprint("the layer after round ", round), describe(t, f.root), want[to])
				if f.head != to {
					tb.Equal(t, fmt.Sprint("the head after round ", round), describe(t, f.restored(f.head)), want[to])
				}
			}
		})
	}
}

func TestRewindTouchesOnlyWhatDiffers(t *testing.T) {
	for _, forked := range []bool{false, true} {
		f := setUp(t)
		tb.Check(t, os.WriteFile(f.root+"large", make([]byte, 5<<20), 0o644))
		tb.Check(t, os.WriteFile(f.root+"small", []byte("one"), 0o644))
		first := f.settle()
		if forked {
			f.fork(first)
		}
		tb.Check(t, os.WriteFile(f.root+"small", []byte("two"), 0o644))
		f.settle()
		watch := tb.Must(unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC))(t)
		tb.Must(unix.InotifyAddWatch(watch, f.root+"large", unix.IN_ALL_EVENTS))(t)

		tb.Check(t, f.rewind(t.Context(), first))
		tb.Equal(t, "the small file", string(tb.Must(os.ReadFile(f.root+"small"))(t)), "one")
		tb.Check(t, os.WriteFile(f.root+"small", []byte("six"), 0o644))
		tb.Equal(t, "the next save's", string(tb.Must(os.ReadFile(f.restored(f.save())+"small"))(t)), "six")
		_, err := unix.Read(watch, make([]byte, 4096))
		tb.Equal(t, "nothing has opened or changed the large one", errors.Is(err, unix.EAGAIN), true)
		tb.Check(t, unix.Close(watch))
	}
}

func TestRewindCases(t *testing.T) {
	outside := tb.TempDir(t)
	untouched := describe(t, outside)
	for name, change := range map[string]func(root string) error{
		"a hard link's directory has moved": func(root string) error { return os.Rename(root+"a", root+"moved") },
		"a directory has become a link": func(root string) error {
			return errors.Join(os.Rename(root+"a", root+"moved"), os.Symlink(outside, root+"a"))
		},
		"staged files are left": func(root string) error { return os.MkdirAll(root+workspace.StagingPrefix+"1/file", 0o755) },
		"a file has capabilities": func(root string) error {
			if os.Geteuid() != 0 {
				return nil
			}
			const revision2 = 0x02000000 // of linux/capability.h
			return unix.Setxattr(root+"plain", "security.capability", append(binary.LittleEndian.AppendUint32(nil, revision2), make([]byte, 16)...), 0)
		},
	} {
		f := setUp(t)
		tb.Check(t, errors.Join(os.Mkdir(f.root+"a", 0o755), os.Mkdir(f.root+"b", 0o755), os.WriteFile(f.root+"plain", nil, 0o644),
			os.WriteFile(f.root+"a/one", []byte("linked"), 0o644), os.Link(f.root+"a/one", f.root+"b/two")))
		f.fork(f.save()) // for the sandbox's owners
		first, want := f.settle(), describe(t, f.root)
		tb.Check(t, change(f.root))
		f.save()
		tb.Check(t, f.rewind(t.Context(), first))
		tb.Equal(t, name, describe(t, f.root), want)
	}
	tb.Equal(t, "what a link led to", describe(t, outside), untouched)
}

func TestRewindToNothing(t *testing.T) {
	f := setUp(t)
	tb.Check(t, os.MkdirAll(f.root+"some/files", 0o755))
	f.save()
	tb.Check(t, f.rewind(t.Context(), ""))
	tb.Equal(t, "files", len(describe(t, f.root)), 0)
}
