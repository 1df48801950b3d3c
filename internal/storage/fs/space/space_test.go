package space_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/storage/fs/space"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

func withReserve(t *testing.T) (tb.Disk, space.Disk) {
	small := tb.NewDisk(t, "size=128m,nr_inodes=1000")
	disk := space.Disk(small.Path)
	disk.MakeReserve()
	return small, disk
}

func TestBorrowingOutlastsAWriterThatTakesAllThatIsFree(t *testing.T) {
	small, disk := withReserve(t)
	for i := range 100 {
		small.Fill(t)
		tb.Equal(t, "new work", errors.Is(disk.Check(), syscall.ENOSPC), true)
		tb.Check(t, disk.Borrow(space.Vital, func() error { return os.WriteFile(fmt.Sprint(small.Path, "/", i), []byte("x"), 0o600) }))
	}
}

func TestRoutineWorkLeavesSomeForVital(t *testing.T) {
	small, disk := withReserve(t)
	small.Fill(t)
	err := disk.Borrow(space.Routine, func() error { small.Fill(t); return syscall.ENOSPC })
	tb.Equal(t, "it has run out", errors.Is(err, syscall.ENOSPC), true)
	tb.Check(t, disk.Borrow(space.Vital, func() error { return os.WriteFile(small.Path+"/file", make([]byte, 10<<20), 0o600) }))
}

func TestTheReserveHoldsInodes(t *testing.T) {
	small, disk := withReserve(t)
	for i := range disk.Level().Free.Files {
		tb.Check(t, os.WriteFile(fmt.Sprint(small.Path, "/", i), nil, 0o600))
	}
	tb.Equal(t, "short", disk.Level().Short(), true)
	takeBack := disk.Lend(space.Vital, space.Room{Files: 10})
	tb.Check(t, os.Mkdir(small.Path+"/dir", 0o700))
	takeBack()
	tb.Equal(t, "inodes left for others", disk.Level().Free.Files, 0)
}

func TestRelieveAndRefill(t *testing.T) {
	small, disk := withReserve(t)
	whole, filler := disk.Releasable(), small.Fill(t)
	disk.Relieve()
	tb.Check(t, disk.Check())
	tb.Check(t, os.Remove(filler))
	disk.Refill()
	tb.Equal(t, "the reserve", disk.Releasable(), whole)
}

func TestABudgetKeepsTheHeadroomForSmallWork(t *testing.T) {
	small := tb.NewDisk(t, "size=128m")
	disk := space.Disk(small.Path)
	write := func(name string, size int) error {
		f := tb.Must(os.Create(small.Path + "/" + name))(t)
		defer f.Close()
		_, err := f.ReadFrom(disk.Budget().Reader(bytes.NewReader(make([]byte, size))))
		return err
	}
	tb.Equal(t, "large work is refused", errors.Is(write("large", 128<<20), syscall.ENOSPC), true)
	tb.Equal(t, "MiB left", small.Free(t)>>20, 16)
	tb.Check(t, write("small", 3<<19))
}
