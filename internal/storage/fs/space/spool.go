package space

import (
	"io"
	"os"
)

// A Spool buffers bytes in an unlinked file for the length of a request.
type Spool struct {
	dir    string
	budget *Budget
	file   *os.File // nil until it is needed
	size   int64
	limit  int64
}

// NewSpool returns an empty spool in dir, which must be on the disk. The caller must keep it within limit.
func (d Disk) NewSpool(dir string, limit int64) *Spool {
	return &Spool{dir: dir, budget: d.Budget(), limit: limit}
}

// Size returns how many bytes the spool holds.
func (s *Spool) Size() int64 { return s.size }

// Room returns how many more bytes fit within the limit.
func (s *Spool) Room() int64 { return s.limit - s.size }

// Add stores everything that from writes, and returns a reader for those bytes.
func (s *Spool) Add(from io.WriterTo) (_ *io.SectionReader, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "spool"); err != nil {
			return nil, err
		}
		_ = os.Remove(s.file.Name()) // If this fails, the next start removes the file.
	}
	n, err := from.WriteTo(s.budget.Writer(s.file))
	s.size += n
	return io.NewSectionReader(s.file, s.size-n, n), err
}

// Close frees its bytes.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
