package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"syscall"

	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox/guest/wire"
)

var errWrongSize = errors.New("a file is not of the size that was announced")

// A File is a regular file that is being read from a sandbox.
type File struct {
	Size int64
	Mode fs.FileMode // its permissions
	op   *operation
}

// Open begins to read a regular file. A relative name is in the workspace.
func (s *Sandbox) Open(ctx context.Context, name string) (*File, error) {
	op, err := s.begin(ctx, wire.Request{Op: wire.Read, Path: workspace.Abs(name)})
	if err != nil {
		return nil, err
	}
	reply, err := op.reply()
	if err != nil {
		op.close()
		return nil, err
	}
	return &File{Size: reply.Size, Mode: reply.Mode.Perm(), op: op}, nil
}

// WriteTo copies the file to w: exactly Size bytes, or it fails.
func (f *File) WriteTo(w io.Writer) (int64, error) {
	bounded := &boundedWriter{w: w, left: f.Size}
	_, err := f.op.relay(f.op.receive, bounded, nil)
	if err == nil && bounded.left != 0 || errors.Is(err, errWrongSize) {
		err = f.op.broken(errWrongSize)
	}
	return f.Size - bounded.left, err
}

// Close releases the file.
func (f *File) Close() { f.op.close() }

type boundedWriter struct {
	w    io.Writer
	left int64
}

func (b *boundedWriter) Write(p []byte) (int, error) {
	if int64(len(p)) > b.left {
		return 0, errWrongSize
	}
	n, err := b.w.Write(p)
	b.left -= int64(n)
	return n, err
}

// ReadFile returns the content of a file of at most limit bytes.
func (s *Sandbox) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	f, err := s.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.Size > limit {
		return nil, &Error{Message: "read " + name + ": file too large", Errno: syscall.EFBIG}
	}
	var buf bytes.Buffer
	_, err = f.WriteTo(&buf)
	return buf.Bytes(), err
}

// WriteFile stores content under name, and makes the directories above it. If
// it fails, the file is as it was. A zero mode keeps the mode of a file that
// exists, and is 0644 otherwise.
func (s *Sandbox) WriteFile(ctx context.Context, name string, content io.Reader, mode fs.FileMode) error {
	_, err := s.sendFile(ctx, wire.Request{Op: wire.Write, Path: workspace.Abs(name), Mode: mode}, content)
	return err
}

// CreateFile is WriteFile for a new file. If name is taken, the base name gets a numeric prefix; so does the parent, if it is not a
// directory. With reuse, an identical file under one of those names (other than except) is returned instead, and isNew is false.
func (s *Sandbox) CreateFile(ctx context.Context, name string, content io.Reader, reuse bool, except ...string) (made string, isNew bool, _ error) {
	req := wire.Request{Op: wire.Create, Path: workspace.Abs(name), Reuse: reuse}
	for i := 0; reuse && i < len(except); i++ {
		req.Except = append(req.Except, workspace.Abs(except[i]))
	}
	reply, err := s.sendFile(ctx, req, content)
	return path.Join(wire.Numbered(path.Dir(name), reply.DirNumber), wire.Numbered(path.Base(name), reply.Number)), !reply.Reused, err
}

// Remove deletes a file, or a directory that is empty.
func (s *Sandbox) Remove(ctx context.Context, name string) error {
	_, err := s.call(ctx, wire.Request{Op: wire.Remove, Path: workspace.Abs(name)})
	return err
}

func (s *Sandbox) sendFile(ctx context.Context, req wire.Request, content io.Reader) (wire.Reply, error) {
	op, err := s.begin(ctx, req)
	if err != nil {
		return wire.Reply{}, err
	}
	defer op.close()
	buf := make([]byte, 32<<10)
	for {
		n, err := content.Read(buf)
		if n > 0 {
			if err := op.send(wire.Data, buf[:n]); err != nil {
				return wire.Reply{}, op.broken(err)
			}
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return wire.Reply{}, err
		}
	}
	if err := op.send(wire.End, nil); err != nil {
		return wire.Reply{}, op.broken(err)
	}
	return op.reply()
}
