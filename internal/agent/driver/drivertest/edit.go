package drivertest

import (
	"cmp"
	"strings"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/edit"
	tb "github.com/berth/berth/internal/testbed"
)

// editedFiles makes the files that the checks of diffs change, in /workspace/e.
const editedFiles = `rm -rf e; mkdir e; cd e
	printf 'a\r\nb\r\nc\r\n' > crlf; printf 'a\nb\nc' > unended; printf 'old\n' > 'run it é'; chmod +x run*; printf 'caf\351\n' > latin
	echo “hi” > quoted; seq 20 > long; seq 5 > gone; seq 3 > target; ln -s target link`

// listFiles prints all that a diff can change of them.
const listFiles = `cd e; find . -type f -printf '%p %m ' -exec md5sum {} \; -o -type l -printf '%p %l\n' | sort`

// edits are prompts that change editedFiles.
func (s *subject) edits() []string {
	prompts := append([]string{"WRITE /workspace/e/new/file words", "WRITE /workspace/e/crlf words"}, s.Edits...)
	if s.UnforeseenEdit != "" {
		prompts = append(prompts, s.UnforeseenEdit)
	}
	return prompts
}

// readEdited has the model read the files, without which Claude Code changes none.
func (s *subject) readEdited(t *testing.T, prompt string) {
	for _, name := range []string{"crlf", "unended", "long", "quoted"} {
		if s.EditsOnlyRead && strings.Contains(prompt, "/e/"+name) {
			s.turn(t, "READ e/"+name)
		}
	}
}

// Each edit's diff, given to git or to berth, does to the old files just what the CLI did.
func checkDiffs(t *testing.T, s *subject) { s.checkDiffsOf(t, s.edits()) }

func (s *subject) checkDiffsOf(t *testing.T, prompts []string) {
	for _, prompt := range prompts {
		tb.Shell(t, s.box, editedFiles)
		s.readEdited(t, prompt)
		before := tb.Shell(t, s.box, listFiles)
		events := s.turn(t, prompt)
		started, finished := tb.Only[event.ToolStarted](t, events), tb.Only[event.ToolFinished](t, events)
		after := tb.Shell(t, s.box, listFiles)
		diff := cmp.Or(finished.Diff, started.Diff)
		if after == before || diff == "" || (finished.Diff != "") != (prompt == s.UnforeseenEdit) {
			t.Fatalf("%s: got %+v and %+v; the files changed: %t", prompt, started, finished, after != before)
		}
		tb.Shell(t, s.box, editedFiles)
		tb.Check(t, s.box.WriteFile(t.Context(), "/tmp/edit.diff", strings.NewReader(diff), 0))
		tb.Equal(t, "after git apply of\n"+diff, tb.Shell(t, s.box, "git apply --whitespace=nowarn /tmp/edit.diff; "+listFiles), after)
		tb.Shell(t, s.box, editedFiles)
		tb.Check(t, edit.Apply(t.Context(), s.box, diff))
		tb.Equal(t, "after berth's apply of\n"+diff, tb.Shell(t, s.box, listFiles), after)
	}
}

// An approval shows the diff that the edit then makes. This goes on from [checkApprovals].
func checkApprovedDiff(t *testing.T, s *subject) {
	prompt := s.Edits[0]
	tb.Shell(t, s.box, editedFiles)
	s.readEdited(t, prompt)
	asked, events := s.decided(t, prompt, "")
	after := tb.Shell(t, s.box, listFiles)
	diff := cmp.Or(asked[0].Diff, "none")
	tb.Equal(t, "the start's diff", tb.Only[event.ToolStarted](t, events).Diff, diff)
	tb.Equal(t, "the end's diff", tb.Only[event.ToolFinished](t, events).Diff, "")
	tb.Shell(t, s.box, editedFiles)
	tb.Check(t, edit.Apply(t.Context(), s.box, diff))
	tb.Equal(t, "after berth's apply of\n"+diff, tb.Shell(t, s.box, listFiles), after)
}

// Tool returns the prompt that makes the scripted model call one of the CLI's own tools.
func Tool(name string, input any) string { return "TOOL " + name + " " + string(driver.JSON(input)) }
