package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"sync"
	"syscall"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox/guest/wire"
)

var errWrongSize = errors.New("a file is not of the size that was announced")

// A File is a regular file that is being read from a sandbox.
type File struct {
	Size int64
	Mode fs.FileMode // its permissions
	// Version is set by [Sandbox.OpenVersioned], unless the file is too large to have one.
	Version string
	op      *operation
}

// Open begins to read a regular file. A relative name is in the workspace.
func (s *Sandbox) Open(ctx context.Context, name string) (*File, error) {
	return s.open(ctx, wire.Request{Op: wire.Read, Path: workspace.Abs(name)})
}

// OpenVersioned is Open, and also finds the file's version, which is its SHA-256 in hexadecimal.
func (s *Sandbox) OpenVersioned(ctx context.Context, name string) (*File, error) {
	return s.open(ctx, wire.Request{Op: wire.Read, Path: workspace.Abs(name), Versioned: true})
}

var versionForm = regexp.MustCompile(`^([0-9a-f]{64})?$`)

func (s *Sandbox) open(ctx context.Context, req wire.Request) (*File, error) {
	op, err := s.begin(ctx, req)
	if err != nil {
		return nil, err
	}
	reply, err := op.reply()
	if err == nil && !versionForm.MatchString(reply.Version) {
		err = op.broken(fmt.Errorf("the version %.80q", reply.Version))
	}
	if err != nil {
		op.close()
		return nil, err
	}
	return &File{Size: reply.Size, Mode: reply.Mode.Perm(), Version: reply.Version, op: op}, nil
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
	return s.WriteFileIf(ctx, name, content, mode, Condition{})
}

// CopyFile writes a regular file to another sandbox, under the same name.
func (s *Sandbox) CopyFile(ctx context.Context, name string, to *Sandbox) error {
	f, err := s.Open(ctx, name)
	if err != nil {
		return err
	}
	defer f.Close()
	r, w := io.Pipe()
	var reading sync.WaitGroup
	defer reading.Wait()
	defer r.Close()
	reading.Go(func() {
		_, err := f.WriteTo(w)
		w.CloseWithError(err)
	})
	return to.WriteFile(ctx, name, r, f.Mode)
}

// A Condition is what must hold for a file to be written.
type Condition = wire.Condition

// WriteFileIf is WriteFile with a condition. The sandbox's processes stand still between its check and the write.
func (s *Sandbox) WriteFileIf(ctx context.Context, name string, content io.Reader, mode fs.FileMode, c Condition) error {
	_, err := s.sendFile(ctx, wire.Request{Op: wire.Write, Path: workspace.Abs(name), Mode: mode, If: c}, content)
	switch {
	case c.NamesVersion() && errors.Is(err, syscall.ESTALE):
		return fault.Stale.New("file_changed", "%.200q was not written, since %s. Read it again.", name, err)
	case c.InWorkspace && errors.Is(err, syscall.EEXIST):
		return fault.Conflict.New("path_conflict", "%.200q was not written: %s.", name, err)
	}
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

// Resolve returns the absolute path to which name leads through any links. It need not exist. A link in /proc is an error.
func (s *Sandbox) Resolve(ctx context.Context, name string) (string, error) {
	reply, err := s.call(ctx, wire.Request{Op: wire.Resolve, Path: workspace.Abs(name)})
	return path.Join("/", reply.Path), err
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
	if req.If.NamesVersion() { // The guest first waits for any checkpoint, however long that takes.
		return op.relay(op.Receive, nil, nil)
	}
	return op.reply()
}
