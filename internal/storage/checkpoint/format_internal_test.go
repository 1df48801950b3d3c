package checkpoint

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

// Stored checkpoints have these bytes, so a change that fails here would lose users' files.
func TestFormatIsFrozen(t *testing.T) {
	hash := strings.Repeat("\xff", 32)
	listed := content{size: 64, hash: db.Hash([]byte(hash)), listed: true}

	name := "gAEC" + strings.Repeat("_", 42) + "8"
	if got, err := parseName(name); err != nil || got != listed || listed.name() != name {
		t.Errorf("a name is read as %v, %v, and written as %q", got, err, listed.name())
	}

	list, chunk := "\x02\x80\x80\x10\x06"+hash, extent{offset: 1, length: 128 << 10, sum: 3, hash: listed.hash}
	if got, err := decodeExtents([]byte(list)); err != nil || !slices.Equal(got, []extent{chunk}) || string(chunk.append(nil)) != list {
		t.Errorf("a list is read as %v, %v, and written as %q", got, err, chunk.append(nil))
	}

	directory := "\x02a\x82\x80\x80\x80\x10\x04\x06\x08\x0a\x0c\x0e\x00\x00\x02\x02r\x00\x08\x02k\x02v\x80\x01\x02" + hash +
		"\x02b\x80\x80\x80\x80\x01\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x02t\x00\x00" +
		"\x02c\x80\x80\x80\x40\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x00\x00"
	entries := []entry{
		{
			name: "a", mode: fs.ModeDir | 1, uid: 2, gid: 3, mtime: 4, mtimeNs: 5, inode: 6, ctime: 7,
			marks: overlay.Marks{Opaque: true, Redirect: "r"}, attrs: packAttrs(map[string][]byte{"k": []byte("v")}), content: listed,
		},
		{name: "b", mode: fs.ModeSymlink, linked: true, target: "t"},
		{name: "c", mode: fs.ModeDevice, marks: overlay.Marks{Whiteout: true}},
	}
	if got, err := decodeEntries([]byte(directory)); err != nil || !slices.Equal(got, entries) || string(encodeAll(entries)) != directory {
		t.Errorf("a directory is read as %v, %v, and written as %q", got, err, encodeAll(entries))
	}
}
