package chat

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

// The causes that [Service.Recover] can give.
var (
	ErrRestarted = fault.Failed.New("server_stopped", "The server stopped during this turn, and has been restarted.")
	ErrNodeLost  = fault.Failed.New("server_stopped", "The node that ran this turn was lost. The chat goes on from its last checkpoint.")
)

// Recover takes up what a stopped server or a lost node has left in a sandbox's chats. A turn goes on if it was waiting for a person,
// or if the agent never got its posted message. Any other fails with cause, and the files that survive here are checkpointed. Waiting
// messages then run. Call it only while taking the sandbox over, when nothing else uses it.
func (s *Service) Recover(ctx context.Context, sandboxID string, cause error) error {
	records, err := s.cfg.DB.UnfinishedChatsOf(ctx, sandboxID)
	if len(records) == 0 {
		return err
	}
	lease := s.cfg.Fleet.Adopt(ctx, sandboxID)
	defer lease.Release()
	for _, record := range records {
		ctx := tenant.With(ctx, record.Tenant)
		c, err := s.vault.load(record)
		if err == nil && c.Running && s.running(c.Key) == nil {
			err = s.recoverTurn(ctx, c, lease, cause)
		}
		if err != nil {
			return err
		}
		if c.Queued > 0 {
			defer s.dispatch(c) // once no turn is left to recover
		}
	}
	return nil
}

func (s *Service) recoverTurn(ctx context.Context, c Chat, lease *fleet.Lease, cause error) error {
	record, err := s.Turn(ctx, c, c.Turns)
	if err != nil {
		return err
	}
	left, err := s.readProgress(ctx, record)
	if err != nil {
		return err
	}
	meter, err := s.cfg.Accounts.RecoverMeter(ctx, c.payer(), record)
	if err != nil {
		return err
	}
	waits := left.waits()
	if left.unsaved && errors.Is(cause, ErrNodeLost) { // The agent would go on without files that it has made.
		waits = false
	}
	if record.Paused || waits || left.started.Queued && !left.delivered {
		return s.revive(ctx, c, record, left, meter)
	}
	end := eventlog.Ending{Finished: event.TurnFinished{Status: event.Failed, Error: describe(cause), Usage: account.UsageOf(meter.Spent())}}
	w := resumeStopwatch(record, left)
	err = s.endWithFiles(w.context(context.WithoutCancel(ctx)), c, record, lease, &end, func() error {
		end.Outcome.Timeline, _ = w.take()
		return s.log.Abort(ctx, record, end)
	})
	if err != nil {
		return err
	}
	s.exportTrace(ctx, c, record, end)
	meter.EndTurn(true, 0)
	return meter.Flush()
}

// progress is how far a turn has got, as its log shows.
type progress struct {
	started   event.TurnStarted
	delivered bool
	paused    event.TurnPaused // the last
	pending   []event.CallRequested
	unsaved   bool      // A tool has ended since the files were saved for a person's call.
	last      time.Time // of its last event
}

func (p progress) waits() bool {
	return slices.ContainsFunc(p.pending, func(c event.CallRequested) bool { return c.Kind.ForPerson() })
}

func (s *Service) readProgress(ctx context.Context, turn db.Turn) (p progress, _ error) {
	for e, err := range eventlog.Decode(s.log.Read(ctx, turn.ChatKey, turn.FirstSeq-1)) {
		p.last = e.Time
		switch d := e.Data.(type) {
		case nil:
			return p, err
		case event.TurnStarted:
			p.started = d
		case event.MessageDelivered:
			p.delivered = true
		case event.TurnPaused:
			p.paused = d
		case event.CallRequested:
			p.pending, p.unsaved = append(p.pending, d), p.unsaved && !d.Kind.ForPerson()
		case event.ToolFinished:
			p.unsaved = true
		case event.CallAnswered:
			p.pending = slices.DeleteFunc(p.pending, func(c event.CallRequested) bool { return c.ID == d.ID })
		}
	}
	return p, nil
}

// revive goes on with a turn that another server began. It starts out paused.
func (s *Service) revive(ctx context.Context, c Chat, record db.Turn, left progress, meter *account.Meter) (err error) {
	t := s.newTurn(ctx, c, s.messageOf(c, record, left.started), resumeStopwatch(record, left))
	t.record, t.meter, t.prompted = record, meter, !left.started.Queued || left.delivered
	t.delivered.Store(t.prompted)
	t.paused.Store(true)
	t.retain()
	if t.events, err = s.log.Reopen(ctx, record, t.cancel); err != nil {
		t.release()
		return err
	}
	if record.Paused {
		t.untold = left.paused.Calls
	}
	t.openBoard()
	for _, pending := range left.pending {
		if !pending.Kind.ForPerson() {
			t.events.Emit(call.Unanswered(pending, event.ServerStopped))
		} else if t.calls.Load().Restore(pending); !record.Paused {
			t.untold = append(t.untold, pending.ID)
		}
	}
	if t.prompted && !record.Paused {
		if err := t.storePause(ctx); err != nil {
			t.cancel(err)
		}
	}
	t.ref.Store(&TurnRef{Number: record.Number, IdempotencyKey: record.IdempotencyKey, MessageID: record.MessageID})
	go t.run() // Service.Close waits for this goroutine.
	return nil
}

// unlogged is what a running turn needs of its message, besides what its first event has. It is stored sealed.
type unlogged struct {
	Pair        relay.Pair
	CallTimeout time.Duration
}

func (s *Service) sealUnlogged(c Chat, m Message) string {
	rest := unlogged{m.Pair, m.CallTimeout}
	if rest == (unlogged{}) {
		return ""
	}
	return s.vault.key.Seal(driver.JSON(rest), c.Tenant+" turn")
}

// messageOf returns the message that began a running turn.
func (s *Service) messageOf(c Chat, turn db.Turn, started event.TurnStarted) Message {
	var rest unlogged
	text, _ := s.vault.key.Open(turn.Sealed, c.Tenant+" turn") // If a pair is lost, the turn is refused for want of it.
	_ = json.Unmarshal(text, &rest)
	m := Message{ID: started.MessageID, Text: started.Message, History: started.History, Pair: rest.Pair, CallTimeout: rest.CallTimeout}
	m.Mode, m.OutputSchema, m.Effort, m.PageInstructions = started.Mode, started.OutputSchema, started.Effort, started.PageInstructions
	for _, path := range started.Files {
		m.Files = append(m.Files, Attachment{Path: path})
	}
	if started.Queued {
		m.posted.ID = m.ID
	}
	return m
}
