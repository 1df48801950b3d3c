package archive

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/berth/berth/internal/storage/fs/overlay"
)

// A Format is a kind of archive, and its usual file extension.
type Format string

// The formats.
const (
	Tar Format = "tar"
	Tgz Format = "tgz"
	Zip Format = "zip"
)

// MediaType returns the format's media type, or "" if there is no such format.
func (f Format) MediaType() string {
	return map[Format]string{Tar: "application/x-tar", Tgz: "application/gzip", Zip: "application/zip"}[f]
}

// A Writer streams an archive.
type Writer struct {
	begin func(entry) (content io.Writer, _ error)
	close func() error
	buf   []byte
}

// NewWriter returns a writer of an archive to w. Only [Writer.Close] makes the archive whole.
func NewWriter(w io.Writer, format Format) *Writer {
	if format == Zip {
		return newZipWriter(w)
	}
	flush := func() error { return nil }
	if format == Tgz {
		zipped := gzip.NewWriter(w)
		w, flush = zipped, zipped.Close
	}
	out := tar.NewWriter(w)
	return &Writer{
		begin: func(e entry) (io.Writer, error) { return out, out.WriteHeader(e.tarHeader()) },
		close: func() error { return errors.Join(out.Close(), flush()) },
	}
}

func newZipWriter(w io.Writer) *Writer {
	out := zip.NewWriter(w)
	deflater, _ := flate.NewWriter(nil, flate.DefaultCompression) // The level is valid.
	out.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		deflater.Reset(w)
		return deflater, nil
	})
	return &Writer{close: out.Close, begin: func(e entry) (io.Writer, error) {
		h := &zip.FileHeader{Name: e.name, Modified: e.modTime.UTC()}
		if h.SetMode(e.mode); e.mode.IsDir() {
			h.Name += "/"
		} else if e.size > 0 {
			h.Method = zip.Deflate
		}
		content, err := out.CreateHeader(h)
		if err == nil && e.target != "" {
			_, err = io.WriteString(content, e.target)
		}
		return content, err
	}}
}

// Add writes a file, a directory without its entries, or a link. It leaves out any other kind of node.
func (w *Writer) Add(name string, n overlay.Node) error {
	info := n.Info()
	e := entry{name: name, mode: info.Mode & (fs.ModeType | fs.ModePerm), target: info.Target, modTime: time.Unix(info.ModTime, 0)}
	switch info.Mode.Type() {
	case 0:
		e.size = info.Size
	case fs.ModeDir, fs.ModeSymlink:
	default:
		return nil
	}
	out, err := w.begin(e)
	if err != nil || e.size == 0 {
		return err
	}
	content, err := n.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if w.buf == nil {
		w.buf = make([]byte, 64<<10)
	}
	_, err = io.CopyBuffer(out, io.LimitReader(content, e.size), w.buf)
	return err
}

// Close ends the archive.
func (w *Writer) Close() error { return w.close() }
