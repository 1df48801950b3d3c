package folder

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/storage/fs/archive"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

// A version identifies all that git keeps of a file or a link. The zero version is that of no file.
type version struct {
	mode fs.FileMode // 0o644, 0o755 or [fs.ModeSymlink]
	sum  [16]byte
}

// A file is a regular file in a [store], or a link. It is an [overlay.Node].
type file struct {
	version
	target       string
	store        *store
	offset, size int64
}

func newLink(target string) *file {
	sum := sha256.Sum256([]byte(target))
	return &file{version: version{fs.ModeSymlink, [16]byte(sum[:])}, target: target}
}

func isLink(mode fs.FileMode) bool { return mode.Type() == fs.ModeSymlink }

func (f *file) Info() overlay.Info {
	return overlay.Info{Mode: f.mode, Size: f.size, Target: f.target, Content: string(f.sum[:]), Hashed: true}
}

func (f *file) Child(string) (overlay.Node, error) { return nil, nil }
func (f *file) Names() ([]string, error)           { return nil, nil }

func (f *file) Open() (io.ReadSeekCloser, error) {
	return section{io.NewSectionReader(f.store.file, f.offset, f.size)}, f.store.out.Flush()
}

type section struct{ *io.SectionReader }

func (section) Close() error { return nil }

// A tree has files and links by their slash-separated paths.
type tree map[string]*file

func (t tree) version(name string) version {
	if t[name] == nil {
		return version{}
	}
	return t[name].version
}

// node returns a file as an interface, which is nil if there is none.
func (t tree) node(name string) overlay.Node {
	if t[name] == nil {
		return nil
	}
	return t[name]
}

// escaping returns the links that lead out of the tree.
func (t tree) escaping() []string {
	links := make(map[string]string)
	for name, f := range t {
		if isLink(f.mode) {
			links[name] = f.target
		}
	}
	return archive.Escaping(links)
}

// A store keeps the content of files, end to end, in a temporary directory.
type store struct {
	dir  string
	file *os.File
	out  *bufio.Writer
	size int64
	buf  []byte
}

func newStore() (*store, error) {
	dir, err := os.MkdirTemp("", "berth-folder")
	if err != nil {
		return nil, err
	}
	f, err := os.Create(filepath.Join(dir, "content"))
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	_ = os.Remove(f.Name()) // Where that works, not even a killed command leaves the copy behind.
	return &store{dir: dir, file: f, out: bufio.NewWriterSize(f, 256<<10), buf: make([]byte, 64<<10)}, nil
}

func (s *store) close() error { return errors.Join(s.file.Close(), os.RemoveAll(s.dir)) }

// add stores a regular file.
func (s *store) add(content io.Reader, mode fs.FileMode) (*file, error) {
	f, err := s.measure(io.TeeReader(content, s.out), mode)
	f.store, f.offset = s, s.size
	s.size += f.size
	return f, err
}

// measure returns a regular file that has its version, and cannot be opened.
func (s *store) measure(content io.Reader, mode fs.FileMode) (*file, error) {
	hash := sha256.New()
	size, err := io.CopyBuffer(hash, content, s.buf)
	f := &file{version: version{0o644, [16]byte(hash.Sum(nil))}, size: size}
	if mode&0o100 != 0 {
		f.mode = 0o755
	}
	return f, err
}
