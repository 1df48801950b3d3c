package space

import "io"

// trifle is what any work may write. If the disk is full for a moment, a turn's events then go on from the reserve.
const trifle = 1 << 20

// A Budget counts what one piece of work writes. It is for one goroutine.
type Budget struct {
	disk  Disk
	spent int64
}

// Budget begins a piece of work.
func (d Disk) Budget() *Budget { return &Budget{disk: d} }

// Spend counts bytes that are about to be written. It returns [ErrFull] if they
// would leave the disk short, and the work has had its share. That is less than a
// sandbox's, so a client's file is refused before its sandbox is stopped for it.
func (b *Budget) Spend(bytes int64) error {
	if b.spent += bytes; b.spent <= trifle {
		return nil
	}
	l := b.disk.Level()
	if l.Free.Bytes -= bytes; l.Free.Bytes < l.Headroom.Bytes && b.spent > l.Share().Bytes/2 {
		return ErrFull
	}
	return nil
}

// Reader spends all that is read from r.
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

// Writer spends all that is written to w.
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
