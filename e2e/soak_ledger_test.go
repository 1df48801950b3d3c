package e2e

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// absent is the digest of a file that is not there.
const absent = ""

func digestOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// A holding gives, by path, the digests that a workspace's files may have. A file has
// more than one only if a fault has left it in doubt. Any other path must be absent.
type holding map[string][]string

func (h holding) of(name string) []string {
	if digests, ok := h[name]; ok {
		return digests
	}
	return []string{absent}
}

func (h holding) allows(name, digest string) bool { return slices.Contains(h.of(name), digest) }

func (h holding) allow(name string, digests ...string) {
	h[name] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.of(name), digests))))
}

// allowAll lets each file be as it is in another holding, too.
func (h holding) allowAll(other holding) {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(h)), slices.Collect(maps.Keys(other))) {
		h.allow(name, other.of(name)...)
	}
}

// check compares the holding with the digests of the files that were found.
func (h holding) check(t *testing.T, what string, found map[string]string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(h)), maps.Keys(found))))) {
		if !h.allows(name, found[name]) {
			t.Errorf("%s: %s has the digest %.8q, want one of %.8q", what, name, found[name], h.of(name))
		}
	}
}

// A ledger is what the server has acknowledged of one chat, and so what that must hold.
type ledger struct {
	*berth.Chat
	events []event.Event
	turns  map[int]pastTurn
	line   []int    // turns that are known to be in the conversation as it stands
	steps  []string // for the report of a failure

	now    holding
	saved  holding // what a power loss may leave, which is anything since the last save
	losses int64   // how many power losses now allows for

	overfull bool // The sandbox may have the ballast.
	unsure   bool // A kill has cut a step short.
}

type pastTurn struct {
	messageID  string
	start, end holding // nil if it is not known
	lastSeq    int64
	changed    []string // by the agent; nil if that is not known
}

func newLedger(chat *berth.Chat, files holding) *ledger {
	l := &ledger{Chat: chat, turns: make(map[int]pastTurn)}
	l.reset(files)
	return l
}

// reset notes that the workspace has these files, for good.
func (l *ledger) reset(files holding) { l.now, l.saved = maps.Clone(files), maps.Clone(files) }

// mayReset notes a reset that may or may not have happened.
func (l *ledger) mayReset(files holding) {
	l.now.allowAll(files)
	l.saved.allowAll(files)
}

// stored notes a write that must outlast a power loss.
func (l *ledger) stored(name, digest string) {
	l.now[name], l.saved[name] = []string{digest}, []string{digest}
}

// edited notes a write that need not, until the next checkpoint.
func (l *ledger) edited(name, digest string) {
	l.now[name] = []string{digest}
	l.saved.allow(name, digest)
}

// mayHave notes a write that may or may not have happened.
func (l *ledger) mayHave(name, digest string) {
	l.now.allow(name, digest)
	l.saved.allow(name, digest)
}

// mayWrite is mayHave for a shell, which empties a file before it writes it.
func (l *ledger) mayWrite(name, digest string) {
	l.mayHave(name, digestOf(""))
	l.mayHave(name, digest)
}

// mayHaveUploaded is mayHave for the first free name, whichever that is.
func (l *ledger) mayHaveUploaded(digest string) {
	for n, name := 1, "uploads/"+uploadName; ; n, name = n+1, fmt.Sprintf("uploads/%d-%s", n, uploadName) {
		last := slices.Equal(l.saved.of(name), []string{absent})
		if l.saved.allows(name, absent) {
			l.mayHave(name, digest)
		}
		if last {
			return
		}
	}
}

// turnsWith returns the numbers of some turns, in order.
func (l *ledger) turnsWith(want func(pastTurn) bool) []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.turns)), func(n int) bool { return !want(l.turns[n]) })
}

func (p pastTurn) hasStart() bool { return p.start != nil }
func (p pastTurn) hasEnd() bool   { return p.end != nil }

var diffHeader = regexp.MustCompile(`(?m)^diff --git a/(\S+)`)

// audit checks the chat's log and checkpoints. It returns only the error of a request.
func (l *ledger) audit(ctx context.Context, t *testing.T) error {
	if err := l.auditLog(ctx, t); err != nil {
		return err
	}
	for _, n := range l.turnsWith(pastTurn.hasEnd) {
		found := make(map[string]string)
		if err := l.readAt(ctx, n, "", found); err != nil {
			return fmt.Errorf("the files of turn %d: %w", n, err)
		}
		l.turns[n].end.check(t, fmt.Sprintf("chat %s after turn %d", l.ID, n), found)
		if l.turns[n].changed == nil {
			continue
		}
		patch, err := l.TurnDiff(ctx, n, "")
		if err != nil {
			return fmt.Errorf("the diff of turn %d: %w", n, err)
		}
		var changed []string
		for _, match := range diffHeader.FindAllSubmatch(patch, -1) {
			changed = append(changed, string(match[1]))
		}
		if !slices.Equal(changed, l.turns[n].changed) {
			t.Errorf("chat %s: the diff of turn %d has %q, want %q", l.ID, n, changed, l.turns[n].changed)
		}
	}
	return nil
}

func (l *ledger) auditLog(ctx context.Context, t *testing.T) error {
	log := make(map[int64]string)
	var turns int
	var running bool
	for e, err := range l.Events(ctx, 0) {
		if err != nil {
			return err
		}
		fits := running
		switch e.Data.(type) {
		case event.TurnStarted:
			fits, running, turns = !running, true, turns+1
		case event.TurnFinished:
			running = false
		case event.ChatRewound:
			fits = !running
		case event.Notice:
			fits = true
		case event.FilesDropped: // The ballast is far too small for that.
			fits = false
		}
		if log[e.Seq] = marshal(e); e.Seq != int64(len(log)) || e.Turn != turns || !fits {
			t.Errorf("chat %s: out of place: %s", l.ID, log[e.Seq])
		}
	}
	if running {
		t.Errorf("chat %s: turn %d has no end", l.ID, turns)
	}
	for _, e := range l.events {
		if log[e.Seq] != marshal(e) {
			t.Errorf("chat %s: the log has %q in place of %s", l.ID, log[e.Seq], marshal(e))
		}
	}
	return nil
}

// readAt adds to found the digest of each file below dir, as of a turn's end.
func (l *ledger) readAt(ctx context.Context, turn int, dir string, found map[string]string) error {
	files, err := l.ListFiles(ctx, dir, turn)
	for i := 0; i < len(files) && err == nil; i++ {
		if name := files[i].Path; files[i].Type == "directory" {
			err = l.readAt(ctx, turn, name, found)
		} else {
			found[name], err = l.digestAt(ctx, turn, name)
		}
	}
	return err
}

func (l *ledger) digestAt(ctx context.Context, turn int, name string) (string, error) {
	f, err := l.OpenFileAt(ctx, name, turn)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(f)
	return digestOf(string(content)), errors.Join(err, f.Close())
}
