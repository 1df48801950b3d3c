package patch_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/internal/storage/fs/patch"
	tb "github.com/berth/berth/internal/testbed"
)

const (
	beforeMoves = `git init -q; mkdir a b dir; seq 100 > edited; seq 200 300 > ' odd "é' ; seq 400 500 > rewritten; echo same | tee a/one a/two > b/three
		put mode to-dir dir/only swap; ln -s mode link; (printf '\0'; seq 600 900) > binary; printf 'a\r\nb\r\nc\r\nd\r\n' > crlf; : > empty; seq 1000 1010 > order`
	moves = `mv edited 'now edited'; echo more >> 'now edited'; mv ' odd "é' $'odd\t\xff '; rm rewritten; seq 490 590 > other; mv a c; mv mode exec; chmod +x exec
		mv to-dir x; mkdir to-dir; mv x to-dir/f; mv dir/only x; rmdir dir; mv x dir; mv link link2; mv binary binary2; echo >> binary2; mv crlf crlf2; printf 'e\r\n' >> crlf2
		mv empty empty2; tac order > order2; rm order; mv swap swapped; ln -s swapped swap`
)

func TestRenamesApply(t *testing.T) {
	t.Parallel()
	checkAgainstGit(t, beforeMoves, moves)
}

func TestSummary(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run(t, dir, "mkdir to; cd to; "+beforeMoves+"; cp -a . ../from; "+moves+"; truncate -s 1T huge")
	changes := tb.Must(patch.Changes(t.Context(), viewOf(t, dir+"/from"), viewOf(t, dir+"/to"), ""))(t)
	var got []string
	for _, s := range tb.Must(patch.Summarize(t.Context(), changes))(t) {
		got = append(got, fmt.Sprintf("%s>%s %s>%s +%d -%d %t", s.OldPath, s.Path, strings.TrimPrefix(s.OldMode, "100"), strings.TrimPrefix(s.Mode, "100"), s.Additions, s.Deletions, s.Binary))
	}
	tb.Equal(t, "the summary", got, []string{
		"binary>binary2 644>644 +0 -0 true", "a/one>c/one 644>644 +0 -0 false", "a/two>c/two 644>644 +0 -0 false", "crlf>crlf2 644>644 +1 -0 false",
		"dir/only>dir 644>644 +0 -0 false", ">empty 644> +0 -0 false", ">empty2 >644 +0 -0 false", "mode>exec 644>755 +0 -0 false", ">huge >644 +0 -0 true",
		"link>link2 120000>120000 +0 -0 false", "edited>now edited 644>644 +1 -0 false", " odd \"é>odd\t\xff  644>644 +0 -0 false", "order>order2 644>644 +10 -10 false",
		">other >644 +101 -0 false", ">rewritten 644> +0 -101 false", ">swap 644>120000 +1 -1 false", ">swapped >644 +1 -0 false", "to-dir>to-dir/f 644>644 +0 -0 false",
	})
}
