package guest

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

var errNotRegular = errors.New("not a regular file")

// maxUnsized is how much is read of a file that gives no size.
const maxUnsized = 4 << 20

// writePrefix begins the temporary name of a file that is being written.
const writePrefix = ".berth-write-"

// openForReading does not wait for a FIFO's writer.
func openForReading(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
}

// readFile sends a regular file, as long as it was when opened.
func readFile(conn *wire.Conn, path string, versioned bool) error {
	f, err := openForReading(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := checkRegular("read", path, info); err != nil {
		return err
	}
	go func() {
		_, _, _ = conn.Receive() // returns when the host closes the stream
		_ = f.Close()
	}()
	var version string
	if versioned { // It is taken first, so that it is never newer than the bytes that are sent.
		version = versionOf(f)
		if info, err = f.Stat(); err != nil {
			return err
		}
	}
	content, size := io.Reader(f), info.Size()
	if size == 0 { // Files in /proc report a size of zero, whatever they contain.
		text, err := io.ReadAll(io.LimitReader(f, maxUnsized))
		if err != nil {
			return err
		}
		content, size = bytes.NewReader(text), int64(len(text))
	}
	if err := conn.SendMessage(wire.Reply{Size: size, Mode: info.Mode().Perm(), Version: version}); err != nil {
		return err
	}
	_, err = io.CopyN(conn.Writer(wire.Data), content, size)
	if errors.Is(err, io.EOF) {
		return &fs.PathError{Op: "read", Path: path, Err: errors.New("the file shrank while it was read")}
	}
	return err
}

// createFile receives a file and gives it the first free name: the requested one, or that with a numeric prefix. The
// directory gets a prefix too, if a non-directory has its name.
func createFile(conn *wire.Conn, req wire.Request) (reply wire.Reply) {
	dir := filepath.Dir(req.Path)
	for isOtherThanDir(wire.Numbered(dir, reply.DirNumber)) {
		reply.DirNumber++
	}
	path := filepath.Join(wire.Numbered(dir, reply.DirNumber), filepath.Base(req.Path))
	err := receiveFile(conn, path, 0o644, func(tmp string) error {
		for ; ; reply.Number++ {
			name := wire.Numbered(path, reply.Number)
			if err := os.Link(tmp, name); !errors.Is(err, fs.ErrExist) {
				return errors.Join(err, os.Remove(tmp))
			}
			if reply.Reused = req.Reuse && !slices.Contains(req.Except, name) && sameContent(tmp, name); reply.Reused {
				return os.Remove(tmp)
			}
		}
	})
	if err != nil {
		return wire.Failure(err)
	}
	return reply
}

// isOtherThanDir reports whether there is something at path that is no directory, and no link to one.
func isOtherThanDir(path string) bool {
	if _, err := os.Lstat(path); err != nil {
		return false
	}
	info, err := os.Stat(path)
	return err != nil || !info.IsDir()
}

// sameContent reports whether two regular files have the same bytes.
func sameContent(a, b string) bool {
	first, err1 := os.Lstat(a)
	second, err2 := os.Lstat(b)
	if err1 != nil || err2 != nil || !second.Mode().IsRegular() || first.Size() != second.Size() {
		return false
	}
	want, err1 := digest(a)
	got, err2 := digest(b)
	return err1 == nil && err2 == nil && bytes.Equal(got, want)
}

func digest(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return hash.Sum(nil), err
}

// receiveFile receives a file into a temporary name next to path, and calls place to move it.
func receiveFile(conn *wire.Conn, path string, mode fs.FileMode, place func(tmp string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	tmp := filepath.Join(dir, writePrefix+rand.Text())
	err := createWhole(tmp, func(f *os.File) error { return errors.Join(receiveInto(f, conn), f.Chmod(mode)) })
	if err == nil {
		err = place(tmp)
	}
	if err != nil {
		_ = os.Remove(tmp)
		_, worded := errors.AsType[*wire.Error](err)
		if errno, ok := errors.AsType[syscall.Errno](err); ok && !worded {
			return &fs.PathError{Op: "write", Path: path, Err: errno}
		}
	}
	return err
}

// createWhole makes a file that has no name until fill has written it, so that neither a checkpoint nor a stopped sandbox
// has a partial file. Overlayfs before Linux 6.10 lacks O_TMPFILE, so there the file is named at once.
func createWhole(path string, fill func(*os.File) error) error {
	f, err := os.OpenFile(filepath.Dir(path), os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		if f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
		return errors.Join(fill(f), f.Close())
	}
	if err = fill(f); err == nil {
		err = unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", f.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	}
	return errors.Join(err, f.Close())
}

func receiveInto(w io.Writer, conn *wire.Conn) error {
	for {
		kind, payload, err := conn.Receive()
		if err != nil || kind == wire.End {
			return err
		}
		if _, err := w.Write(payload); err != nil {
			return err
		}
	}
}

func checkRegular(op, path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return &fs.PathError{Op: op, Path: path, Err: syscall.EISDIR}
	case !info.Mode().IsRegular():
		return &fs.PathError{Op: op, Path: path, Err: errNotRegular}
	}
	return nil
}
