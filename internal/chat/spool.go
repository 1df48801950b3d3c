package chat

import (
	"io"
	"os"

	"github.com/berth/berth/internal/space"
)

// A spool keeps files on the server's disk for the length of a request. It has no name there.
type spool struct {
	dir    string
	budget *space.Budget
	file   *os.File // nil until it is needed
	size   int64
}

func (s *Service) newSpool() spool { return spool{dir: s.cfg.Scratch, budget: s.cfg.Disk.Budget()} }

// room returns how many more bytes it may be given.
func (s *spool) room() int64 { return MaxUpload - s.size }

// add keeps all that from writes, and returns a reader of it.
func (s *spool) add(from io.WriterTo) (_ io.Reader, err error) {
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

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
