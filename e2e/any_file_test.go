package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// fileCommands each act on the paths $a and $b. Many fail, on a file of the wrong kind.
var fileCommands = []string{
	`mkdir -p "$a"`, `rm -rf "$a"`, `rm -rf "$a"; mkdir "$a"`, `mv -T "$a" "$b"`, `mv -T "$a" "$b"`, `ln -PT "$a" "$b"`, `ln -sfT "/gone/$a" "$b"`,
	`rm -rf "$a"; echo $RANDOM > "$a"`, `rm -f "$a"; mkfifo "$a"`, `rm -f "$a"; truncate -s 1M "$a"`, `rm -f "$a"; fallocate -l 1M "$a"`,
	`perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Local => "s", Listen => 1)'; mv -T s "$a"`,
	`test -f "$a" && seq 30000 >> "$a"`, `test -f "$a" && truncate -s +300K "$a"`, `test -f "$a" && fallocate -p -o 4096 -l 64K "$a"`,
	`chmod 0 "$a"`, `chmod 7777 "$a"`, `chown -h 7:65535 "$a"`, `touch -chd 1950-01-01 "$a"`, `touch -chd '2400-01-01 0:00:00.123456789' "$a"`,
}

// describeTree prints all that a tree holds, with a file's other names by their count.
const describeTree = `cd tree; find . \( -type d -printf '%p %m %U:%G %T@\n' \) -o -printf '%p %y %m %U:%G %T@ %s %n %l\n' | sort
	find . -type f -size -100M -exec cksum {} + | sort; stat -c %s ../huge; tail -c 4 ../huge`

// A fork is restored from a checkpoint, so it must show what the chat did.
func TestAnyFileIsRestored(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *server{
		"one machine":      sharedServer,
		"an ordinary user": func(t *testing.T) *server { needRoot(t); return ordinaryUsersServer(t) },
		"a cluster":        func(t *testing.T) *server { return newCluster(t).a },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, r := start(t), rand.New(rand.NewPCG(1, 0))
			base, _ := s.build(t, berth.Build{Steps: []berth.Step{sh(`mkdir -p tree/a/a tree/a/b tree/b/a; cd tree; seq 9999 | tee a/a/a a/a/b a/b/a b/b > b/a/a`)}})
			chat := s.chat(t, berth.ChatOptions{SnapshotID: base})
			path := func() string {
				names := []string{"a", "a", "b", "b", `$'\xff \n*'`}
				return strings.Join([]string{names[r.IntN(5)], names[r.IntN(5)], names[r.IntN(5)]}[:1+r.IntN(3)], "/")
			}
			for round := range 4 {
				script := fmt.Sprintf("truncate -s %dT huge; test %[1]d = 1 || echo end >> huge; cd tree; set +e\n", round+1)
				for range 40 {
					script += fmt.Sprintf("a=%s b=%s; %s\n", path(), path(), fileCommands[r.IntN(len(fileCommands))])
				}
				shell(t, chat, script+"true")
				want := shell(t, chat, describeTree)
				say(t, chat, "TEXT")
				fork := tb.Must(chat.Fork(t.Context(), berth.ForkOptions{}))(t)
				tb.Equal(t, fmt.Sprint("round ", round), shell(t, fork, describeTree), want)
				tb.Check(t, chat.Delete(t.Context()))
				chat = fork
			}
			tb.Check(t, chat.Delete(t.Context()))
		})
	}
}
