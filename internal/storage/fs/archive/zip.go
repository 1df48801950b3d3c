package archive

import (
	"archive/zip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// From PKWARE's APPNOTE.TXT.
const (
	madeOnUnix    = 3
	madeOnMacOS   = 19
	flagEncrypted = 1
	unicodePathID = 0x7075
)

// maxDirectory bounds a zip's central directory, which [zip.NewReader] holds in memory whole.
const maxDirectory = maxNames + 100*MaxEntries

func isZip(file io.ReaderAt) bool {
	var magic [4]byte
	_, _ = file.ReadAt(magic[:], 0) // A shorter file is no zip.
	return string(magic[:]) == "PK\x03\x04" || string(magic[:]) == "PK\x05\x06"
}

// readZip calls f for each entry of a zip, but for the resource forks that macOS adds.
func readZip(file *io.SectionReader, limit int64, f func(entry, io.Reader) error) error {
	bounded := &boundedReader{file, maxDirectory}
	r, err := zip.NewReader(bounded, file.Size())
	if err != nil {
		return damaged("", err)
	}
	bounded.left = math.MaxInt64
	if err := checkSizes(r.File, file.Size(), limit); err != nil {
		return err
	}
	for _, member := range r.File {
		if name := zipName(member); !strings.HasPrefix(name, "__MACOSX/") {
			if err := readMember(name, member, f); err != nil {
				return err
			}
		}
	}
	return nil
}

type boundedReader struct {
	r    io.ReaderAt
	left int64
}

func (b *boundedReader) ReadAt(p []byte, offset int64) (int, error) {
	if b.left -= int64(len(p)); b.left < 0 {
		return 0, errTooMany
	}
	return b.r.ReadAt(p, offset)
}

// checkSizes refuses a bomb before any of it is inflated. Package zip holds each entry to the size that it declares.
func checkSizes(members []*zip.File, fileSize, limit int64) error {
	if len(members) > MaxEntries {
		return errTooMany
	}
	packed, unpacked := uint64(fileSize), uint64(limit)
	for _, m := range members {
		switch {
		case m.UncompressedSize64 > unpacked:
			return tooLarge(m.Name, limit)
		case m.CompressedSize64 > packed:
			return invalid("The entry %.200q overlaps another, or is cut short.", m.Name)
		}
		packed, unpacked = packed-m.CompressedSize64, unpacked-m.UncompressedSize64
	}
	return nil
}

func readMember(name string, member *zip.File, f func(entry, io.Reader) error) error {
	e := entry{name: name, mode: member.Mode() & (fs.ModeType | fs.ModePerm), size: int64(member.UncompressedSize64), modTime: member.Modified}
	if strings.HasSuffix(name, "/") || e.mode.IsDir() {
		if e.mode = fs.ModeDir | e.mode.Perm(); !hasModes(member) {
			e.mode = fs.ModeDir | 0o755
		}
		return f(e, nil)
	}
	if !hasModes(member) {
		e.mode = 0o644
	}
	if member.Flags&flagEncrypted != 0 {
		return invalid("The entry %.200q is encrypted.", name)
	}
	if member.Method != zip.Store && member.Method != zip.Deflate {
		return invalid("The entry %.200q is compressed by method %d. Only deflate is taken.", name, member.Method)
	}
	content, err := member.Open()
	if err != nil {
		return damaged(name, err)
	}
	defer content.Close()
	if e.mode.Type() == fs.ModeSymlink {
		target, err := io.ReadAll(io.LimitReader(content, maxPath+1))
		if e.target = string(target); err != nil {
			return damaged(name, err)
		}
	}
	return f(e, content)
}

func fromUnix(member *zip.File) bool {
	system := member.CreatorVersion >> 8
	return system == madeOnUnix || system == madeOnMacOS
}

func hasModes(member *zip.File) bool { return fromUnix(member) && member.Mode().Perm() != 0 }

// zipName returns an entry's name with slashes. Windows may write backslashes, and a code page in place of UTF-8.
func zipName(member *zip.File) string {
	name := unicodePath(member)
	if fromUnix(member) {
		return name
	}
	if !utf8.ValidString(name) {
		name, _ = charmap.CodePage437.NewDecoder().String(name) // Every byte has a character.
	}
	return strings.ReplaceAll(name, `\`, "/")
}

// unicodePath returns the UTF-8 name that some programs add to an entry, or else its plain one.
func unicodePath(member *zip.File) string {
	le := binary.LittleEndian
	for extra := member.Extra; len(extra) >= 4; {
		id, end := le.Uint16(extra), min(4+int(le.Uint16(extra[2:])), len(extra))
		// The field has a version, the checksum of the name that it stands for, and the name.
		if field := extra[4:end]; id == unicodePathID && len(field) > 5 && le.Uint32(field[1:]) == crc32.ChecksumIEEE([]byte(member.Name)) {
			return string(field[5:])
		}
		extra = extra[end:]
	}
	return member.Name
}
