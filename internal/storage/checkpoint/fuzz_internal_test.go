package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

var fuzzChunk = []byte("0123456789")

// FuzzTree reads and restores a checkpoint of a directory, one below it, and a list of chunks.
func FuzzTree(f *testing.F) {
	whole, sparse := content{size: 10}, content{size: 5000, listed: true}
	f.Add(
		encodeAll([]entry{{name: "d", mode: fs.ModeDir | 0o755, content: whole}, {name: "f", mode: 0o644, content: whole, linked: true, inode: 7}}),
		encodeAll([]entry{{name: "holes", mode: 0o600, content: sparse, attrs: packAttrs(map[string][]byte{"user.a": {1}})}, {name: "same", linked: true, inode: 7, content: whole}}),
		append(extent{length: 10}.append(nil), extent{offset: 4096, length: 10}.append(nil)...))
	f.Add(
		encodeAll([]entry{{name: "a", mode: fs.ModeSymlink, target: "../../out"}, {name: "b", mode: fs.ModeDir, content: whole, marks: overlay.Marks{Opaque: true}}}),
		encodeAll([]entry{{name: "gone", mode: fs.ModeDevice, marks: overlay.Marks{Whiteout: true}}, {name: "pipe", mode: fs.ModeNamedPipe}}), []byte{})
	f.Add(encodeAll([]entry{{name: "a", mode: fs.ModeSymlink, target: "../../out"}, {name: "a", mode: fs.ModeDir, content: whole}}), encodeAll([]entry{{name: "f"}}), []byte{})
	f.Add(encodeAll([]entry{{name: "../../out/f"}}), []byte{}, []byte{})
	f.Add(encodeAll([]entry{{name: "b"}, {name: "a"}}), []byte{}, []byte{})
	f.Add(encodeAll([]entry{{name: "short", content: content{size: 99}}}), []byte{}, []byte{})
	f.Add(encodeAll([]entry{{name: "negative", content: content{size: -1}}}), []byte{}, []byte{})

	blobs, err := db.OpenBlobs(f.Context(), f.TempDir()+"/blobs.db")
	if err != nil {
		f.Fatal(err)
	}
	defer blobs.Close()
	s := New(blobs, layer.HostFormat())
	f.Fuzz(func(t *testing.T, top, below, list []byte) {
		name := forge(t, s, top, below, list)
		tree, err := s.Tree(name, layer.Root)
		if err == nil {
			err = readAll(t, tree)
		}
		if err != nil && fault.Code(err) != "checkpoint_damaged" {
			t.Errorf("reading: %v", err)
		}

		dir := t.TempDir()
		if err := os.Mkdir(dir+"/out", 0o700); err != nil {
			t.Fatal(err)
		}
		_ = s.Restore(t.Context(), name, dir+"/layer") // The kernel may refuse a name or an attribute.
		if err := layer.Remove(dir + "/layer"); err != nil {
			t.Error(err)
		}
		if err := os.Remove(dir + "/out"); err != nil || os.Remove(dir) != nil {
			t.Errorf("something was written outside the layer: %v", err)
		}
		if err := s.Collect(t.Context(), func(context.Context) ([]string, error) { return []string{name}, nil }); err != nil {
			t.Errorf("collecting: %v", err)
		}
	})
}

func encodeAll(entries []entry) (b []byte) {
	for _, e := range entries {
		b = e.append(b)
	}
	return b
}

// forge stores a checkpoint. No mutation would hit on a hash, so those that decode are made to name a blob.
func forge(t *testing.T, s *Store, top, below, list []byte) string {
	var batch []db.Blob
	put := func(b []byte) content {
		hash := sha256.Sum256(b)
		batch = append(batch, db.Blob{Hash: hash, Data: append([]byte{}, b...)})
		return content{size: int64(len(b)), hash: hash}
	}
	if extents, err := decodeExtents(list); err == nil {
		list = nil
		for _, x := range extents {
			x.hash = put(fuzzChunk).hash
			list = x.append(list)
		}
	}
	directory := func(encoded []byte, child content) content {
		entries, err := decodeEntries(encoded)
		if err != nil {
			return put(encoded)
		}
		if again, err := decodeEntries(encodeAll(entries)); err != nil || !slices.Equal(again, entries) {
			t.Errorf("%+v came back as %+v, %v", entries, again, err)
		}
		for i, e := range entries {
			switch c := &entries[i].content; {
			case c.listed:
				c.hash = put(list).hash
			case e.mode.IsDir():
				*c = child
			default:
				c.hash = put(fuzzChunk).hash
			}
		}
		return put(encodeAll(entries))
	}
	root := entry{name: layer.Root, mode: fs.ModeDir | 0o755, content: directory(top, directory(below, content{}))}
	name := put(root.append(nil)).name()
	if err := s.blobs.Put(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	return name
}

// readAll checks that each name in a tree is found, and that a file is the same however it is read.
func readAll(t *testing.T, n overlay.Node) error {
	if !n.Info().Mode.IsDir() {
		f, err := n.Open()
		if err != nil {
			return err
		}
		defer f.Close()
		start, err := io.ReadAll(io.LimitReader(f, 8<<10))
		if err != nil {
			return err
		}
		rest := make([]byte, len(start)/2)
		_, _ = f.Seek(int64(len(start)-len(rest)), io.SeekStart)
		if _, err = io.ReadFull(f, rest); int64(len(start)) != min(n.Info().Size, 8<<10) || !bytes.HasSuffix(start, rest) {
			t.Errorf("a file of %d bytes reads as %q, and from its middle as %q", n.Info().Size, start, rest)
		}
		return err
	}
	names, err := n.Names()
	for i := 0; i < len(names) && err == nil; i++ {
		var child overlay.Node
		if child, err = n.Child(names[i]); child == nil {
			t.Fatalf("%q is listed but not found: %v", names[i], err)
		}
		err = readAll(t, child)
	}
	return err
}
