package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/storage/fs/layer"
)

// FuzzUnpack takes an image as text, since a tar's checksums would refuse most
// mutations. A line is an entry: its type flag, name and link. A blank line ends one of up to four layers.
func FuzzUnpack(f *testing.F) {
	if layer.HostFormat() != layer.Shifted {
		f.Skip("It needs root, to keep a faulty unpacker from the machine's files.")
	}
	for _, seed := range []string{
		"5 usr\n5 usr/bin\n0 usr/bin/sh\n2 bin usr/bin\n1 bin/bash bin/sh\n6 pipe\n3 null",
		"0 a/b\n0 a/c/d\n\n0 a/.wh.b\n0 a/c/e\n0 a/.wh..wh..opq",
		"0 ../../out/file\n0 /out/new\n0 ../../out/.wh.file\n0 .wh...",
		"2 a /out\n0 a/file\n5 a/dir\n\n0 a/.wh..wh..opq",
		"2 a ../../out\n2 b a/../out\n1 c b/file\n0 c",
		"5 a\n5 a/dir\n\n2 a /out",
		"2 a /out/file\n1 b a\n0 b\n1 c ../../out/file",
		"2 a /out\n0 .wh.a\n0 a/.wh..wh..opq",
		"2 usr /out\n2 a a\n0 a/b",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		img, root := imageOf(t, text), t.TempDir()
		if err := errors.Join(os.MkdirAll(root+"/out/dir", 0o700), os.WriteFile(root+"/out/file", []byte("kept"), 0o600)); err != nil {
			t.Fatal(err)
		}
		before := outside(root)
		var refusal error
		if err := chrooted(root, func() { refusal = img.Unpack(t.Context(), "/layer", layer.Shifted, func(int, int) {}) }); err != nil {
			t.Fatal(err)
		}
		if after := outside(root); after != before {
			t.Fatalf("outside the layer there was\n%sand now there is\n%s", before, after)
		}
		if refusal != nil {
			return
		}
		_ = filepath.Walk(root+"/layer", func(path string, info fs.FileInfo, err error) error {
			if err == nil && path != root+"/layer" {
				if owner := info.Sys().(*syscall.Stat_t).Uid; info.Mode()&fs.ModeDevice != 0 || owner-layer.FirstID >= layer.IDCount {
					t.Errorf("%s has the mode %v and the owner %d", path, info.Mode(), owner)
				}
			}
			return nil
		})
	})
}

func imageOf(t *testing.T, text string) *Image {
	img := empty.Image
	for _, entries := range strings.SplitN(text[:min(len(text), 1<<10)], "\n\n", 4) {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for line := range strings.Lines(entries) {
			if words := append(strings.Fields(line), ""); len(words) > 2 {
				// What tar cannot hold is left out.
				_ = w.WriteHeader(&tar.Header{Typeflag: words[0][0], Name: words[1], Linkname: words[2], Mode: 0o4755, Uid: (len(line) - 10) << 13})
			}
		}
		var err error
		if img, err = mutate.AppendLayers(img, static.NewLayer(archive.Bytes(), types.OCIUncompressedLayer)); err != nil {
			t.Fatal(err)
		}
	}
	return &Image{image: img}
}

// chrooted calls f on a thread whose root is dir, and which ends with the call.
func chrooted(dir string, f func()) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := unix.Unshare(unix.CLONE_FS)
		if err == nil {
			err = errors.Join(unix.Chroot(dir), unix.Chdir("/"))
		}
		if err == nil {
			f()
		}
		done <- err
	}()
	return <-done
}

// outside describes all that root has beside the layer.
func outside(root string) string {
	var list strings.Builder
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		switch {
		case path == root+"/layer":
			return fs.SkipDir
		case err != nil:
			fmt.Fprintln(&list, err)
		case path == root:
			fmt.Fprintln(&list, info.Mode())
		default:
			st := info.Sys().(*syscall.Stat_t)
			fmt.Fprintln(&list, path, info.Mode(), st.Ino, st.Uid, st.Nlink, st.Size, st.Mtim, st.Ctim)
		}
		return nil
	})
	return list.String()
}
