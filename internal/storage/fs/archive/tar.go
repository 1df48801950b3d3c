package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

const (
	tarBlock        = 512
	typeVolumeLabel = 'V' // GNU's
	// maxHeaders is what a tar may have beside its files' content. Most entries take up to four blocks.
	maxHeaders = MaxEntries*4*tarBlock + 2*maxNames
)

// readTar calls f for each entry of a tar, which may be gzipped.
func readTar(file *io.SectionReader, limit int64, f func(entry, io.Reader) error) error {
	buffered := bufio.NewReaderSize(file, 64<<10)
	stream := &tarStream{r: buffered, limit: limit}
	if startsGzip(buffered) {
		stream.r = bufio.NewReaderSize(&gzipStream{file: buffered}, 64<<10)
	}
	for r := tar.NewReader(stream); ; {
		stream.zeros = 0
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return damaged(stream.name, stream.finish())
		}
		if err != nil {
			return damaged(stream.name, err)
		}
		e := entry{name: h.Name, mode: fs.FileMode(h.Mode).Perm(), size: h.Size, modTime: h.ModTime}
		switch h.Typeflag {
		case tar.TypeXGlobalHeader, typeVolumeLabel:
			continue
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		case tar.TypeDir:
			e.mode |= fs.ModeDir
		case tar.TypeSymlink:
			e.mode, e.target = fs.ModeSymlink|fs.ModePerm, h.Linkname
		case tar.TypeLink:
			e.hard, e.target = true, h.Linkname
		default:
			e.mode |= fs.ModeIrregular
		}
		stream.name = h.Name
		if err := f(e, r); err != nil {
			return err
		}
	}
}

// A tarStream watches the bytes of a tar for what [tar.Reader] lets pass: headers without end, and a cut between two entries.
type tarStream struct {
	r           io.Reader
	name        string // of the last entry
	read, limit int64
	zeros       int // how many of the last bytes were zero, counted only as far as one block of each read
}

func (s *tarStream) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	if s.read += int64(n); s.read > s.limit+maxHeaders {
		return 0, tooLarge(s.name, s.limit)
	}
	last := p[max(0, n-tarBlock):n]
	rest := len(bytes.TrimRight(last, "\x00"))
	if rest > 0 {
		s.zeros = 0
	}
	s.zeros += len(last) - rest
	return n, err
}

// finish checks that the tar has ended with a block of zeros, and reads on to gzip's checksum.
func (s *tarStream) finish() error {
	if s.zeros < tarBlock {
		return io.ErrUnexpectedEOF
	}
	_, err := io.Copy(io.Discard, s)
	return err
}

// A gzipStream reads gzip's members, and ignores what follows them: BSD tar pads its output with zeros.
type gzipStream struct {
	file   *bufio.Reader
	member gzip.Reader
	open   bool
}

func (g *gzipStream) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if !g.open {
			if !startsGzip(g.file) {
				return 0, io.EOF
			}
			if err := g.member.Reset(g.file); err != nil {
				return 0, err
			}
			g.member.Multistream(false)
		}
		n, err = g.member.Read(p)
		if g.open = !errors.Is(err, io.EOF); !g.open {
			err = nil
		}
	}
	return n, err
}

func startsGzip(r *bufio.Reader) bool {
	magic, _ := r.Peek(2)
	return string(magic) == "\x1f\x8b"
}

func (e entry) tarHeader() *tar.Header {
	h := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Linkname: e.target, Mode: int64(e.mode.Perm()), Size: e.size, ModTime: e.modTime.Truncate(time.Second)}
	switch {
	case e.hard:
		h.Typeflag = tar.TypeLink
	case e.mode.IsDir():
		h.Typeflag, h.Name = tar.TypeDir, e.name+"/"
	case e.mode.Type() == fs.ModeSymlink:
		h.Typeflag = tar.TypeSymlink
	}
	if !isASCII(h.Name + h.Linkname) { // PAX would declare the bytes to be UTF-8, and GNU's format leaves them as they are.
		h.Format = tar.FormatGNU
	}
	return h
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= 0x80 })
}
