package edit_test

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/agent/build"
	"github.com/berth/berth/internal/agent/edit"
	"github.com/berth/berth/internal/base/fault"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

func TestApplyIsAllOrNothing(t *testing.T) {
	box := tb.Start(t, tb.Runtime(t), tb.Must(build.Bare(tb.TempDir(t)))(t))
	const (
		reset = `rm -rf ./* /tmp/outside; echo one > changed; echo two > deleted; : > empty; echo three > moved; printf '\0' > binary; mkdir dir; `
		list  = `grep -ra '' . /tmp/outside 2>/dev/null | sort; ls`
	)
	tb.Shell(t, box, reset)
	open := func(name string) edit.File { return tb.Must(edit.Open(t.Context(), box, name))(t) }
	moved := open("moved").Writing("three\n")
	moved.MovedTo = "/workspace/there"
	diff := edit.Diff(open("changed").Writing("1\n"), open("deleted"), open("empty"), moved, open("binary").Writing("text\n"),
		open("/tmp/outside").Writing("out\n"), open("dir/new").Writing("new"))
	tb.Contains(t, "the diff", diff, "+++ b/../tmp/outside\n", "rename to there\n")

	for _, meanwhile := range []string{
		"echo other > changed", "rm changed", "echo more >> deleted", "echo more > empty", "touch there", `printf '\0\0' > binary`, "touch dir/new",
		"rmdir dir; ln -s /tmp dir", "rmdir dir; touch dir",
		"exec 3>> binary; sleep 1000 > /dev/null 2>&1 &", // This is found only after the first files are written.
	} {
		tb.Shell(t, box, reset+meanwhile)
		before := tb.Shell(t, box, list)
		tb.Equal(t, "the code after "+meanwhile, fault.Code(edit.Apply(t.Context(), box, diff)), "file_changed")
		tb.Equal(t, "the files after "+meanwhile, tb.Shell(t, box, list), before)
	}
	tb.Shell(t, box, reset)
	tb.Check(t, edit.Apply(t.Context(), box, diff))
	tb.Equal(t, "the files", tb.Shell(t, box, list), "./binary:text\n./changed:1\n./dir/new:new\n./there:three\n/tmp/outside:out\nbinary\nchanged\ndir\nthere\n")
}

func TestALargeDiffIsLeftOutWhole(t *testing.T) {
	half := edit.File{Path: "/workspace/f"}.Writing(strings.Repeat("x", edit.MaxDiff/2))
	tb.Equal(t, "one has a diff", edit.Diff(half) != "", true)
	tb.Equal(t, "the diff of two", edit.Diff(half, half), "")
}
