package sandboxtest

import (
	"io"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	tb "github.com/berth/berth/internal/testbed"
)

// A pause is an empty reader that calls a function when it is read.
type pause func()

func (p pause) Read([]byte) (int, error) {
	p()
	return 0, io.EOF
}

func checkConditionalWrites(t *testing.T, s subject) {
	current := func() sandbox.Condition {
		f := tb.Must(s.OpenVersioned(t.Context(), "f"))(t)
		defer f.Close()
		return sandbox.Condition{Versions: []string{f.Version}}
	}
	write := func(c sandbox.Condition, meanwhile string) string {
		// The start is more than a stream holds, so the guest has begun the write before the pause.
		content := io.MultiReader(strings.NewReader(strings.Repeat("\n", 1<<20)), pause(func() { s.shell(t, meanwhile) }), strings.NewReader("mine"))
		if err := s.WriteFileIf(t.Context(), "f", content, 0, c); err != nil {
			tb.Equal(t, "the code of "+err.Error(), fault.Code(err), "file_changed")
		}
		return s.shell(t, "tail -n1 f")
	}
	tb.Equal(t, "after a file is made in mid-write", write(sandbox.Condition{Missing: true}, "echo made > f"), "made")
	tb.Equal(t, "after an edit in mid-write", write(current(), "echo edit > f"), "edit")
	tb.Equal(t, "while it is open for reading", write(current(), "sleep 1000 < f >&- 2>&- &"), "mine")
	s.shell(t, "echo held > f")
	tb.Equal(t, "while it is open for writing", write(current(), "exec 3>> f; sleep 1000 >&- 2>&- &"), "held")
}
