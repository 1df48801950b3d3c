package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/timeline"
	"github.com/berth/berth/internal/agent/tracing"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/phase"
	"github.com/berth/berth/internal/storage/db"
)

// maxTimedCalls is how many of a turn's model calls its timeline counts. docs/limits.md states it.
const maxTimedCalls = 100_000

// An Origin says when a message arrived, and in which of its client's spans.
type Origin struct {
	Time   time.Time
	Parent tracing.Parent
}

func newOrigin(ctx context.Context) Origin { return Origin{time.Now(), tracing.ParentOf(ctx)} }

// timeNotes are what a turn's events do not tell of its time. They are stored as [db.Turn.Timeline].
type timeNotes struct {
	Arrived time.Time     `json:"arrived,omitzero"`
	ChatKey string        `json:"chat_key,omitempty"` // of the chat that ran it, and so has its model calls; a fork has only a copy
	Phases  []phase.Phase `json:"phases,omitempty"`
	Trace   tracing.Trace `json:"trace,omitzero"`
}

// notesOf returns zero for a turn that an earlier release has stored.
func notesOf(turn db.Turn) (notes timeNotes) {
	_ = json.Unmarshal([]byte(turn.Timeline), &notes)
	return notes
}

// A stopwatch keeps the notes of a turn that this server works on. It is safe for concurrent use.
type stopwatch struct {
	notes  timeNotes // never changed, and without its phases
	phases phase.Recorder

	mu     sync.Mutex
	stored string
}

func newStopwatch(notes timeNotes) *stopwatch {
	w := &stopwatch{notes: notes}
	w.phases.Add(notes.Phases...)
	return w
}

// startStopwatch returns the stopwatch of a turn that is about to be admitted.
func (s *Service) startStopwatch(ctx context.Context, c Chat, m Message) *stopwatch {
	origin := cmp.Or(m.Origin, newOrigin(ctx))
	notes := timeNotes{Arrived: origin.Time, ChatKey: c.Key, Trace: s.cfg.Tracer.Sample(origin.Parent)}
	if m.posted.Seq != 0 {
		notes.Phases = []phase.Phase{queuedMessage(origin.Time, time.Now())}
	}
	return newStopwatch(notes)
}

func queuedMessage(from, to time.Time) phase.Phase {
	return phase.Phase{Kind: phase.Queued, Name: "chat", Start: from, End: to}
}

// context returns a context whose waits count as the turn's.
func (w *stopwatch) context(ctx context.Context) context.Context { return phase.With(ctx, &w.phases) }

// take returns the notes, for the caller to store, and whether they have changed since the last call.
func (w *stopwatch) take() (_ string, changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	notes, last := w.notes, w.stored
	notes.Phases = w.phases.Ended()
	w.stored = string(driver.JSON(notes))
	return w.stored, w.stored != last
}

// storeTimeline stores the phases that have ended, for other nodes and the next server. The turn's end stores them all again.
func (t *turn) storeTimeline() {
	if text, changed := t.stopwatch.take(); changed {
		if err := t.cfg.DB.SetTimeline(context.WithoutCancel(t.ctx), t.chatKey, t.record.Number, text); err != nil {
			slog.Warn("cannot store a turn's timeline", "chat", t.chatID, "error", err)
		}
	}
}

// Timeline returns where a turn's time has gone, and the id of its trace if that is exported.
func (s *Service) Timeline(ctx context.Context, turn db.Turn) (_ timeline.Timeline, traceID string, err error) {
	notes := notesOf(turn)
	if t := s.running(turn.ChatKey); t != nil && t.ref.Load().Number == turn.Number && turn.Status == db.Running {
		notes.Phases = t.stopwatch.phases.All()
	}
	line, _, err := s.readTimeline(ctx, turn, notes)
	return line, notes.Trace.ID, err
}

// readTimeline also returns the model calls that it has counted.
func (s *Service) readTimeline(ctx context.Context, turn db.Turn, notes timeNotes) (_ timeline.Timeline, calls []db.ModelCall, err error) {
	from := timeline.Sources{Arrived: notes.Arrived, Phases: notes.Phases}
	if from.Milestones, err = s.cfg.DB.Milestones(ctx, turn); err == nil && from.Arrived.IsZero() {
		err = s.addQueueTime(ctx, turn, &from)
	}
	if err == nil {
		calls, err = s.cfg.DB.ModelCalls(ctx, db.Turn{ChatKey: cmp.Or(notes.ChatKey, turn.ChatKey), Number: turn.Number}, maxTimedCalls)
	}
	for _, call := range calls {
		p := phase.Phase{Kind: timeline.Model, Start: call.Began}
		if call.Status != db.Running {
			p.End = call.Began.Add(call.Took)
		}
		from.Phases = append(from.Phases, p)
	}
	from.Now = time.Now()
	return timeline.New(from), calls, err
}

// addQueueTime finds out from the events how long the message of a turn with no notes has waited.
func (s *Service) addQueueTime(ctx context.Context, turn db.Turn, from *timeline.Sources) error {
	m, err := s.cfg.DB.Message(ctx, turn.ChatKey, turn.MessageID)
	if fault.NotFound.Is(err) {
		return nil
	}
	if err != nil || m.Turn != turn.Number || m.Seq > turn.FirstSeq || len(from.Milestones) == 0 {
		return err
	}
	posted, err := s.posted(ctx, m)
	from.Arrived, from.Phases = posted.Time, append(from.Phases, queuedMessage(posted.Time, from.Milestones[0].Time))
	return err
}

// resumeStopwatch returns the stopwatch of a turn that another server began.
func resumeStopwatch(turn db.Turn, left progress) *stopwatch {
	w := newStopwatch(notesOf(turn))
	if !left.waits() { // Nobody knows when that server stopped, so count from its last sign of life.
		w.phases.Add(phase.Phase{Kind: phase.Queued, Name: "server", Start: left.last, End: time.Now()})
	}
	return w
}
