package standalone

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"sync"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/space"
)

// maxOutput is how much of one command's output is kept. The command goes on.
const maxOutput = 64 << 20

// An Output is what a command has printed, in a file. Any number of readers follow it from its start.
type Output struct {
	path string

	mu      sync.Mutex
	file    *os.File // made by the first write
	budget  *space.Budget
	size    int64
	lost    error // why the rest was not kept
	closed  bool
	changed chan struct{} // closed, and replaced, at each change
}

// A Chunk is one write of a command's.
type Chunk struct {
	Stderr bool
	Data   []byte
}

// On disk a chunk is its data after this header.
type header struct {
	Stderr bool
	Size   uint32
}

func newOutput(path string) *Output {
	return &Output{path: path, budget: space.Disk(filepath.Dir(path)).Budget(), changed: make(chan struct{})}
}

type outputWriter struct {
	*Output
	stderr bool
}

func (o *Output) writer(stderr bool) io.Writer { return outputWriter{o, stderr} }

func (w outputWriter) Write(p []byte) (int, error) {
	w.change(func() {
		if w.lost == nil && w.file == nil {
			w.file, w.lost = os.Create(w.path)
		}
		if w.lost == nil && w.size+int64(len(p)) > maxOutput {
			w.lost = fault.TooLarge.New("too_large", "The command's output is over the limit of %d MiB, and the rest was not kept.", maxOutput>>20)
		}
		if w.lost != nil {
			return
		}
		record, _ := binary.Append(nil, binary.BigEndian, header{w.stderr, uint32(len(p))})
		if _, w.lost = w.budget.Writer(w.file).Write(append(record, p...)); w.lost == nil {
			w.size += int64(len(record) + len(p))
		}
	})
	return len(p), nil
}

func (o *Output) close() {
	o.change(func() { _, o.closed = o.file.Close(), true })
}

func (o *Output) change(f func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	f()
	close(o.changed)
	o.changed = make(chan struct{})
}

// Size returns how many bytes are kept.
func (o *Output) Size() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size
}

// Follow yields all of the output, until the command has ended. An error is the last that it yields.
func (o *Output) Follow(ctx context.Context) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		var err error
		for at := int64(0); err == nil; {
			o.mu.Lock()
			size, closed, changed, lost := o.size, o.closed, o.changed, o.lost
			o.mu.Unlock()
			switch {
			case at < size:
				var more bool
				if more, err = o.read(at, size, yield); !more && err == nil {
					return
				}
				at = size
			case lost != nil:
				err = lost
			case closed:
				return
			default:
				select {
				case <-changed:
				case <-ctx.Done():
					err = context.Cause(ctx)
				}
			}
		}
		yield(Chunk{}, err)
	}
}

func (o *Output) read(from, to int64, yield func(Chunk, error) bool) (more bool, _ error) {
	f, err := os.Open(o.path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	for r := bufio.NewReader(io.NewSectionReader(f, from, to-from)); ; {
		var h header
		if err := binary.Read(r, binary.BigEndian, &h); errors.Is(err, io.EOF) {
			return true, nil
		} else if err != nil {
			return false, err
		}
		chunk := Chunk{h.Stderr, make([]byte, h.Size)}
		if _, err := io.ReadFull(r, chunk.Data); err != nil || !yield(chunk, nil) {
			return false, err
		}
	}
}
