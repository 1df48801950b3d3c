package space

import (
	"io"
	"os"
)

// A Spool keeps bytes on a disk for the length of a request, in a file that has no name.
type Spool struct {
	dir    string
	budget *Budget
	file   *os.File // nil until it is needed
	size   int64
	limit  int64
}

// NewSpool returns an empty spool in one of the disk's directories. Its user keeps it within limit.
func (d Disk) NewSpool(dir string, limit int64) *Spool {
	return &Spool{dir: dir, budget: d.Budget(), limit: limit}
}

// Size returns how many bytes it has.
func (s *Spool) Size() int64 { return s.size }

// Room returns how many more it may be given.
func (s *Spool) Room() int64 { return s.limit - s.size }

// Add keeps all that from writes, and returns a reader of it.
func (s *Spool) Add(from io.WriterTo) (_ io.Reader, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "spool"); err != nil {
			return nil, err
		}
		_ = os.Remove(s.file.Name()) // At worst, the next start does it.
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
