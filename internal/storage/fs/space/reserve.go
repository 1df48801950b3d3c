package space

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// The reserve is a directory of numbered files ("pieces"), so it reserves inodes as well as bytes. Pieces are freed a few
// at a time, because whatever filled the disk may still be writing and would take them.
const (
	pieceSize = 256 << 10
	allPieces = 320
	// relievedPieces is how many pieces [Disk.Relieve] leaves.
	relievedPieces = 96
)

// A Need is a borrower's priority, as the number of the reserve's pieces that it must leave.
type Need int

// The needs.
const (
	Vital   Need = 0 // to end a turn, to delete, and to start the server
	Routine Need = 64
)

// resizing is held while pieces are counted, and then made or removed.
var resizing sync.Mutex

func (d Disk) reserve() string { return filepath.Join(string(d), "reserve") }

func (d Disk) piece(i int) string { return filepath.Join(d.reserve(), strconv.Itoa(i)) }

func (d Disk) pieces() int {
	if d == "" {
		return 0
	}
	entries, _ := os.ReadDir(d.reserve()) // There may be no reserve.
	return len(entries)
}

// MakeReserve gives the disk a reserve, as far as there is room. Without one, nothing can be borrowed.
func (d Disk) MakeReserve() {
	_ = os.Mkdir(d.reserve(), 0o700)
	d.Refill()
}

// Refill restores the reserve to its full size. On a disk that is short of space, it restores only up to relievedPieces.
func (d Disk) Refill() {
	if d == "" || unix.Access(d.piece(allPieces-1), unix.F_OK) == nil {
		return
	}
	d.grow(func(have int) bool {
		l := d.Level()
		l.Free = l.Free.Minus(Room{pieceSize, 1})
		return have < allPieces && !l.Short() || have < relievedPieces && !floor.Plus(floor).Exceeds(l.Free)
	})
}

// Releasable returns the space that [Disk.Relieve] could free.
func (d Disk) Releasable() Room {
	n := int64(max(0, d.pieces()-relievedPieces))
	return Room{n * pieceSize, n}
}

// Relieve frees most of the reserve if the disk is nearly full, so that other work can continue. Call it after stopping whatever filled the disk.
func (d Disk) Relieve() {
	const n = allPieces - relievedPieces
	d.shrink(relievedPieces, func(int) bool { return Room{n * pieceSize, n}.Exceeds(d.Level().Free) })
}

// Lend frees part of the reserve if the disk lacks room, for work that cannot be retried. takeBack reclaims what the work has not used.
func (d Disk) Lend(need Need, room Room) (takeBack func()) {
	lacks := func(int) bool { return room.Exceeds(d.Level().Free) }
	if !lacks(0) {
		return func() {}
	}
	lent := d.shrink(int(need), lacks)
	return func() { d.takeBack(lent) }
}

// Borrow calls write, and while that fails with ENOSPC, frees more of the reserve and retries. It then reclaims what was not used.
func (d Disk) Borrow(need Need, write func() error) error {
	err, lent := write(), 0
	for step := 2; errors.Is(err, syscall.ENOSPC) && lent < allPieces; step *= 2 {
		n := d.shrink(int(need), func(freed int) bool { return freed < step })
		if n == 0 {
			break
		}
		err, lent = write(), lent+n
	}
	d.takeBack(lent)
	return err
}

func (d Disk) takeBack(pieces int) {
	if pieces > 0 {
		d.grow(func(have int) bool {
			pieces--
			return pieces >= 0 && have < allPieces
		})
	}
}

// shrink removes pieces while more returns true, down to keep. It returns how many it removed.
func (d Disk) shrink(keep int, more func(freed int) bool) (freed int) {
	resizing.Lock()
	defer resizing.Unlock()
	for have := d.pieces(); have > keep && more(freed); have-- {
		_ = os.Remove(d.piece(have - 1))
		freed++
	}
	return freed
}

// grow adds pieces while more returns true and the disk has space.
func (d Disk) grow(more func(have int) bool) {
	resizing.Lock()
	defer resizing.Unlock()
	for have := d.pieces(); more(have); have++ {
		if makePiece(d.piece(have)) != nil {
			_ = os.Remove(d.piece(have))
			return
		}
	}
}

func makePiece(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = unix.Fallocate(int(f.Fd()), 0, 0, pieceSize); errors.Is(err, unix.EOPNOTSUPP) {
		_, err = io.CopyN(f, rand.Reader, pieceSize) // Zeros might be compressed.
	}
	return errors.Join(err, f.Close())
}
