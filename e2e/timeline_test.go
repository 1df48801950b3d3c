package e2e

import (
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// timelineOf returns a turn's record, once it has checked that the parts of its time add up.
func timelineOf(t *testing.T, chat *berth.Chat, number int) berth.Turn {
	t.Helper()
	record := tb.Must(chat.Turn(t.Context(), number))(t)
	p := record.Timing
	tb.Equal(t, "the sum of the parts", p.QueuedMS+p.WakingMS+p.StartingMS+p.ModelMS+p.ToolsMS+p.WaitingMS+p.CheckpointMS+p.OtherMS, p.TotalMS)
	return record
}

// spanOf returns a turn's last span of a kind, which may be followed by a name.
func spanOf(t *testing.T, record berth.Turn, kind string) berth.Span {
	t.Helper()
	for _, s := range slices.Backward(record.Spans) {
		if strings.HasPrefix(s.Kind+" "+s.Name, kind) {
			return s
		}
	}
	t.Fatalf("no span is %q: %+v", kind, record.Spans)
	return berth.Span{}
}

// spend lets a turn run until a part of its time has grown by 200 ms.
func spend(t *testing.T, chat *berth.Chat, number int, part func(berth.Timing) int64) {
	t.Helper()
	before := part(timelineOf(t, chat, number).Timing)
	tb.Eventually(t, "the time is counted", func() bool { return part(timelineOf(t, chat, number).Timing) >= before+200 })
}

func inTools(p berth.Timing) int64 { return p.ToolsMS }

func TestTimeline(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-live=1")
	chat, other := s.chat(t, berth.ChatOptions{}), s.chat(t, berth.ChatOptions{})
	busy(t, chat, "a")
	next := postText(t, chat, event.Queue, "b", "SLOW 3")
	spend(t, chat, 1, inTools)
	tb.Equal(t, "a tool that runs", spanOf(t, timelineOf(t, chat, 1), "tool Bash").Running, true)
	letGo(t, chat)
	turnOf(t, chat, next)
	first, second := timelineOf(t, chat, 1), timelineOf(t, chat, 2)
	tb.Equal(t, "one that has ended", spanOf(t, first, "tool Bash").Running, false)
	spanOf(t, first, "checkpoint")
	if p := second.Timing; p.QueuedMS < 100 || p.ModelMS < 200 || p.ToolsMS != 0 || second.TraceID != "" {
		t.Errorf("the second turn: %+v", second)
	}

	busy(t, chat, "c")
	crowded := postText(t, other, event.Queue, "a", "TEXT")
	tb.Eventually(t, "it waits for a place", func() bool { return s.gauge(t, "berth_sandboxes_waiting") == 1 })
	tb.Check(t, chat.Cancel(t.Context()))
	turnOf(t, other, crowded)
	tb.Equal(t, "a cancelled tool", spanOf(t, timelineOf(t, chat, 3), "tool").Failed, true)
	for _, kind := range []string{"queued capacity", "waking", "starting"} {
		spanOf(t, timelineOf(t, other, 1), kind)
	}

	copied := timelineOf(t, tb.Must(chat.Fork(t.Context(), berth.ForkOptions{}))(t), 2)
	tb.Equal(t, "a fork's copy", []any{copied.Timing, copied.Spans}, []any{second.Timing, second.Spans})

	if s.database != "" {
		return
	}
	tb.Check(t, s.stop())
	file := tb.Must(sql.Open("sqlite", s.dir+"/berth.db"))(t)
	tb.Must(file.Exec(`UPDATE turns SET timeline = ''`))(t)
	tb.Check(t, file.Close())
	s.start(t)
	tb.Equal(t, "the tools of an earlier release's turn", timelineOf(t, via(t, s, chat), 1).Timing.ToolsMS, first.Timing.ToolsMS)
	if old := timelineOf(t, via(t, s, chat), 2); old.Timing.QueuedMS < 100 || len(old.Spans) != 1 {
		t.Errorf("its queue: %+v", old)
	}
}
