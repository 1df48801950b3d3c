package space

import "io"

// smallWrite is how much any job may write unchecked. If the disk is briefly full, a turn's events can then still be stored from the reserve.
const smallWrite = 1 << 20

// A Budget counts the bytes that one job, such as an upload or a checkpoint, writes. It is not safe for concurrent use.
type Budget struct {
	disk  Disk
	spent int64
}

// Budget returns an empty budget for a new job.
func (d Disk) Budget() *Budget { return &Budget{disk: d} }

// Spend counts bytes that are about to be written. It returns [ErrFull] if they would leave the disk short and the job has
// used its share. That share is less than a sandbox's, so a client's file is refused before it gets the sandbox stopped.
func (b *Budget) Spend(bytes int64) error {
	if b.spent += bytes; b.spent <= smallWrite {
		return nil
	}
	l := b.disk.Level()
	if l.Free.Bytes -= bytes; l.Free.Bytes < l.Headroom.Bytes && b.spent > l.Share().Bytes/2 {
		return ErrFull
	}
	return nil
}

// Reader returns a reader that calls [Budget.Spend] for all that it reads from r.
func (b *Budget) Reader(r io.Reader) io.Reader { return reader{b, r} }

type reader struct {
	budget *Budget
	r      io.Reader
}

func (r reader) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	if n > 0 && r.budget.Spend(int64(n)) != nil {
		return 0, ErrFull
	}
	return n, err
}

// Writer returns a writer that calls [Budget.Spend] for all that it writes to w.
func (b *Budget) Writer(w io.Writer) io.Writer { return writer{b, w} }

type writer struct {
	budget *Budget
	w      io.Writer
}

func (w writer) Write(p []byte) (int, error) {
	if err := w.budget.Spend(int64(len(p))); err != nil {
		return 0, err
	}
	return w.w.Write(p)
}
