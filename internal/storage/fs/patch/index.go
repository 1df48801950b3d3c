package patch

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
)

// This file reads the paths in a git index; see gitformat-index(5). go-git's
// decoder refuses split and sparse indexes and those with no checksum, takes
// one size of hash in a build, and puts no bound on memory.

// An index is the part of that file which says what is tracked.
type index struct {
	paths []string
	size  int // of the paths, in memory

	// A split index adds paths to a shared index, and deletes some of its entries.
	shared  []byte // the shared index's hash
	deleted []byte // a bitmap of the shared index's deleted entries
}

// parseIndex returns an empty index for a file that is not one. It stops once its size is over limit.
func parseIndex(data []byte, limit int) index {
	for _, hashSize := range []int{sha1.Size, sha256.Size} { // The file does not say which, but parses with only one.
		if x, ok := parseIndexWith(data, hashSize, limit); ok || x.size > limit {
			return x
		}
	}
	return index{}
}

func parseIndexWith(data []byte, hashSize, limit int) (x index, ok bool) {
	const (
		statSize = 40
		extended = 0x4000 // the flag for two more bytes of flags
		longest  = 0xfff  // path whose length the flags can hold
	)
	r := reader{rest: data}
	signature, version, count := r.take(4), r.number(4), r.number(4)
	if string(signature) != "DIRC" || version < 2 || version > 4 {
		return x, false
	}
	for path := ""; count > 0; count-- {
		start := len(r.rest)
		r.take(statSize + hashSize)
		flags := r.number(2)
		if flags&extended != 0 {
			r.take(2)
		}
		if version == 4 { // A path replaces the end of the one before.
			path = path[:len(path)-r.varint(len(path))] + r.string()
		} else {
			path = r.string()
			r.take((len(r.rest) - start) & 7) // An entry is padded to a multiple of eight bytes.
		}
		if x.size += len(path) + itemCost; r.failed || x.size > limit || flags&longest != min(len(path), longest) {
			return x, false
		}
		x.paths = append(x.paths, path)
	}
	for len(r.rest) > hashSize {
		if name, body := r.take(4), r.take(r.number(4)); string(name) == "link" && len(body) >= hashSize {
			x.shared, x.deleted = body[:hashSize], body[hashSize:]
		}
	}
	return x, len(r.rest) == hashSize
}

// dropDeleted blanks the paths whose bits are set in an EWAH bitmap; see git's Documentation/technical/bitmap-format.
func dropDeleted(paths []string, bitmap []byte) {
	r := reader{rest: bitmap}
	r.take(4) // the count of bits
	words := r.take(8 * r.number(4))
	for literals := uint64(0); len(words) > 0; words = words[8:] {
		word, covered := binary.BigEndian.Uint64(words), 0
		if literals > 0 {
			literals, covered = literals-1, min(64, len(paths))
			for i := range covered {
				if word>>i&1 != 0 {
					paths[i] = ""
				}
			}
		} else { // From the low end: a bit, how many words repeat it, and how many literal words follow.
			literals, covered = word>>33, min(64*int(uint32(word>>1)), len(paths))
			if word&1 != 0 {
				clear(paths[:covered])
			}
		}
		paths = paths[covered:]
	}
}

// A reader reads zeros once it has failed.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.failed = nil, true
		return nil
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

// number reads a big-endian number of some bytes.
func (r *reader) number(size int) (n int) {
	for _, b := range r.take(size) {
		n = n<<8 | int(b)
	}
	return n
}

// varint reads a number of up to limit, in the encoding of offsets in gitformat-pack(5).
func (r *reader) varint(limit int) int {
	for n := 0; n <= limit; n = (n + 1) << 7 {
		b := r.number(1)
		if n |= b & 0x7f; b < 0x80 && n <= limit {
			return n
		}
	}
	r.take(-1)
	return 0
}

// string reads up to a NUL.
func (r *reader) string() string {
	s := string(r.take(bytes.IndexByte(r.rest, 0)))
	r.take(1)
	return s
}
