package sandboxtest

import (
	"context"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/internal/sandbox"
	tb "github.com/berth/berth/internal/testbed"
)

// A follower merges the changes that it is told of.
type follower struct {
	mu     sync.Mutex
	resets int
	exists map[string]bool
	last   map[string]bool // what await last waited for
	stop   func()
}

// follow returns a follower that has had its first reset.
func (s subject) follow(t *testing.T) *follower {
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	f := &follower{exists: make(map[string]bool), stop: func() { cancel(); following.Wait() }}
	t.Cleanup(f.stop)
	following.Go(func() {
		_ = s.Follow(ctx, func(c sandbox.Changes) error {
			f.mu.Lock()
			defer f.mu.Unlock()
			if maps.Copy(f.exists, c.Exists); c.Reset {
				f.resets++
			}
			return nil
		})
	})
	f.awaitResets(t, 1)
	return f
}

func (f *follower) awaitResets(t *testing.T, n int) {
	t.Helper()
	tb.Eventually(t, "a reset has come", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.resets >= n
	})
}

// await waits until the changes since its last call are those listed, in which a minus marks a deletion. It overlooks
// a change of the last call that is told again, and a path with "tmp" in it that came and went.
func (f *follower) await(t *testing.T, list string) {
	t.Helper()
	want := make(map[string]bool)
	for name := range strings.FieldsSeq(list) {
		want[strings.TrimPrefix(name, "-")] = name[0] != '-'
	}
	tb.Eventually(t, "the changes are "+list, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		maps.DeleteFunc(f.exists, func(name string, exists bool) bool {
			_, wanted := want[name]
			return !wanted && (exists && f.last[name] || !exists && strings.Contains(name, "tmp"))
		})
		if !maps.Equal(f.exists, want) {
			return false
		}
		clear(f.exists)
		f.last = want
		return true
	})
}

func checkFollow(t *testing.T, s subject) {
	s.shell(t, "echo node_modules/ > .gitignore; echo 1 > old")
	first := s.follow(t)
	for _, step := range [][2]string{
		{"mkdir -p src/deep; echo a > src/deep/a", "src src/deep src/deep/a"},
		{"echo 2 > old.tmp; mv old.tmp old", "old"},
		{"echo b > src/deep/a", "src/deep/a"},
		{"mv src lib", "-src -src/deep -src/deep/a lib lib/deep lib/deep/a"},
		{"mkdir -p .git/objects node_modules/{1..1100}; touch node_modules/{1..1100}/f .git/objects/o lib/deep/b", "lib/deep/b"},
		{"echo '*.log' >> .gitignore", ".gitignore"},
		{"touch a.log lib/deep/c", "lib/deep/c"},
		{"printf 'node_modules/\\nlib\\n' > .git/next; mv .git/next .gitignore", ".gitignore a.log"},
		{"touch lib/unseen; rm old", "-old"},
	} {
		s.shell(t, step[0])
		first.await(t, step[1])
	}

	second := s.follow(t)
	first.stop()
	tb.Equal(t, "resets", first.resets, 1)
	tb.Check(t, s.WriteFile(t.Context(), "sent", strings.NewReader("x"), 0))
	second.await(t, "sent")
	second.stop()
	third := s.follow(t)
	s.shell(t, "rm sent")
	third.await(t, "-sent")
}

// These are more than are listed at once, and more than inotify is asked to watch.
func checkFollowManyDirectories(t *testing.T, s subject) {
	s.shell(t, "mkdir -p /many/{1..1100}")
	f := s.follow(t)
	s.shell(t, "mv /many many")
	f.awaitResets(t, 2)
	s.shell(t, "touch many/999/f")
	f.await(t, "many/999/f")
}
