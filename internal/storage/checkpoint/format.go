package checkpoint

import (
	"encoding/base64"
	"encoding/binary"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

// This file is the stored format, which every later release must read. It has
// no version of its own: it is part of the data directory's, and of a cluster's schema.
//
// Numbers and booleans are signed varints, a string is its length and its bytes,
// and a hash is the 32 bytes of a blob's SHA-256.
//
//	name      = content of the top directory, in unpadded base64url
//	content   = size [listed hash]   with only the size, if that is 0
//	list      = {offset length sum hash}
//	directory = {name mode uid gid mtime mtimeNs inode ctime linked whiteout opaque redirect target attrs content}
//	attrs     = a string of {name value}
//
// A mode is an [fs.FileMode], whose bits Go keeps fixed. A chunk has at most maxChunk bytes.

// content refers to the stored bytes of a file or directory.
type content struct {
	size int64
	hash db.Hash // of the bytes; or, if listed, of their list of extents
	// listed content is in several chunks, or has holes.
	listed bool
}

// An extent is a chunk at its place. What no extent covers is a hole.
type extent struct {
	offset, length int64
	sum            uint64 // xxHash, to see cheaply that a file still has this chunk
	hash           db.Hash
}

// An entry is one name in a directory. Entries are sorted by name.
type entry struct {
	name     string
	mode     fs.FileMode
	uid, gid int // the sandbox's
	mtime    int64
	mtimeNs  int64
	marks    overlay.Marks
	target   string // of a symbolic link
	attrs    string // extended attributes; see packAttrs
	content  content

	// A file with this inode, ctime and size need not be read again. Entries
	// that are linked, and have one inode, are hard links to each other.
	inode  uint64
	ctime  int64 // zero if it was too recent to rely on
	linked bool
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendVarint(b, int64(len(s))), s...)
}

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.AppendVarint(b, n)
	}
	return b
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func (c content) append(b []byte) []byte {
	if b = appendNumbers(b, c.size); c.size == 0 {
		return b
	}
	return append(appendNumbers(b, bit(c.listed)), c.hash[:]...)
}

func (c content) name() string { return base64.RawURLEncoding.EncodeToString(c.append(nil)) }

func parseName(name string) (c content, err error) {
	if name == "" {
		return c, nil
	}
	b, err := base64.RawURLEncoding.DecodeString(name)
	d := decoder{rest: b}
	if c = d.content(); err != nil || d.failed {
		return c, damaged("its name cannot be read")
	}
	return c, nil
}

func (x extent) append(b []byte) []byte {
	return append(appendNumbers(b, x.offset, x.length, int64(x.sum)), x.hash[:]...)
}

func (e *entry) append(b []byte) []byte {
	b = appendString(b, e.name)
	b = appendNumbers(b, int64(e.mode), int64(e.uid), int64(e.gid), e.mtime, e.mtimeNs, int64(e.inode), e.ctime,
		bit(e.linked), bit(e.marks.Whiteout), bit(e.marks.Opaque))
	return e.content.append(appendString(appendString(appendString(b, e.marks.Redirect), e.target), e.attrs))
}

// packAttrs returns each name and value as strings, sorted by name.
func packAttrs(attrs map[string][]byte) string {
	var b []byte
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		b = appendString(appendString(b, name), string(attrs[name]))
	}
	return string(b)
}

func unpackAttrs(packed string) map[string][]byte {
	attrs := make(map[string][]byte)
	for d := (decoder{rest: []byte(packed)}); len(d.rest) > 0; {
		name := d.string()
		attrs[name] = []byte(d.string())
	}
	return attrs
}

// A decoder reads zeros once it has failed.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) take(n int64) []byte {
	if n < 0 || n > int64(len(d.rest)) {
		d.rest, d.failed = nil, true
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) number() int64 {
	v, n := binary.Varint(d.rest)
	if n <= 0 {
		n = -1
	}
	d.take(int64(n))
	return v
}

func (d *decoder) bool() bool     { return d.number() != 0 }
func (d *decoder) string() string { return string(d.take(d.number())) }

func (d *decoder) hash() (h db.Hash) {
	copy(h[:], d.take(int64(len(h))))
	return h
}

func (d *decoder) content() (c content) {
	if c.size = d.number(); c.size != 0 {
		c.listed, c.hash = d.bool(), d.hash()
	}
	d.failed = d.failed || c.size < 0
	return c
}

func decodeExtents(b []byte) (list []extent, _ error) {
	var end int64
	for d := (decoder{rest: b}); len(d.rest) > 0; {
		x := extent{d.number(), d.number(), uint64(d.number()), d.hash()}
		if d.failed || x.offset < end || x.length < 1 || x.length > min(maxChunk, math.MaxInt64-x.offset) {
			return nil, damaged("a list of chunks cannot be read")
		}
		list, end = append(list, x), x.offset+x.length
	}
	return list, nil
}

func decodeEntries(b []byte) ([]entry, error) {
	list := make([]entry, 0, len(b)/70+1)
	var last string
	for d := (decoder{rest: b}); len(d.rest) > 0; {
		e := entry{
			name: d.string(), mode: fs.FileMode(d.number()), uid: int(d.number()), gid: int(d.number()), mtime: d.number(), mtimeNs: d.number(),
			inode: uint64(d.number()), ctime: d.number(), linked: d.bool(),
			marks:  overlay.Marks{Whiteout: d.bool(), Opaque: d.bool(), Redirect: d.string()},
			target: d.string(), attrs: d.string(), content: d.content(),
		}
		if d.failed || e.name <= last || e.name == "." || e.name == ".." || strings.Contains(e.name, "/") {
			return nil, damaged("a directory cannot be read")
		}
		list, last = append(list, e), e.name
	}
	return list, nil
}

func find(entries []entry, name string) (entry, bool) {
	i, ok := slices.BinarySearchFunc(entries, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
	if !ok {
		return entry{}, false
	}
	return entries[i], true
}
