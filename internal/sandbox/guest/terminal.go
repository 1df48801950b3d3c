package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// openTerminal opens a PTY for a process's standard files; there is no separate stderr. The caller closes what was opened, even on failure.
func openTerminal(ours, theirs *[3]*os.File, size wire.Size) (err error) {
	if ours[1], err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return err
	}
	var number uint32
	err = withFD(ours[1], func(fd int) error {
		input, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		ours[0] = os.NewFile(uintptr(input), "/dev/ptmx")
		number, err = unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		return cmp.Or(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	})
	if err != nil {
		return fmt.Errorf("set up a terminal: %w", err)
	}
	for i := range theirs {
		if theirs[i], err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
			return err
		}
	}
	return resize(ours[1], size)
}

// relayTerminal copies terminal output to w until the read deadline signals that the process has exited. A terminal does
// not report how much it has buffered, so reading then continues, within a bound, while more data arrives promptly.
func relayTerminal(w io.Writer, terminal *os.File) {
	defer terminal.Close()
	_, err := io.Copy(w, terminal)
	buf := make([]byte, 4<<10)
	for left, more := 256<<10, errors.Is(err, os.ErrDeadlineExceeded); more && left > 0; {
		_ = terminal.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
		n, _ := terminal.Read(buf)
		_, err = w.Write(buf[:n])
		left, more = left-len(buf), n > 0 && err == nil
	}
}

func resize(terminal *os.File, size wire.Size) error {
	return withFD(terminal, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: size.Cols, Row: size.Rows})
	})
}

// withFD calls use with f's descriptor. Unlike Fd, it leaves deadlines working.
func withFD(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return cmp.Or(closed, err)
}
