package eventlog

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
)

// An Ending is all that is stored when a turn ends, in one transaction.
type Ending struct {
	Before   []event.Data // artifacts and notices
	Finished event.TurnFinished
	Outcome  db.Outcome
}

// Finish durably ends the turn. It may be called again after an error.
func (w *Writer) Finish(ctx context.Context, end Ending) error {
	w.Flush()
	if w.stored != w.seq { // Events were dropped, so only the log knows what is open.
		return w.log.Abort(ctx, w.turn, end)
	}
	return w.log.finish(ctx, w.turn, w.stored, w.open, end)
}

// Abort ends a turn without its writer, by reading the log to find what is still open.
func (l *Log) Abort(ctx context.Context, turn db.Turn, end Ending) error {
	var last int64
	var open openWork
	for e, err := range Decode(l.Read(ctx, turn.ChatKey, turn.FirstSeq-1)) {
		if err != nil {
			return err
		}
		last = e.Seq
		open.admit(e.Data)
	}
	return l.finish(ctx, turn, last, open, end)
}

func (l *Log) finish(ctx context.Context, turn db.Turn, seq int64, open openWork, end Ending) error {
	events, err := encodeAll(seq, turn.Number, append(append(open.close(end.Finished), end.Before...), end.Finished))
	if err != nil {
		return err
	}
	end.Outcome.Status = string(end.Finished.Status)
	if err := l.db.FinishTurn(ctx, turn, events, end.Outcome); err != nil {
		return err
	}
	l.notify(turn.ChatKey)
	return nil
}

// encodeAll numbers events from the one after seq.
func encodeAll(seq int64, turn int, list []event.Data) ([]db.Event, error) {
	events := make([]db.Event, len(list))
	for i, data := range list {
		var err error
		if events[i], err = encode(seq+1+int64(i), turn, data); err != nil {
			return nil, err
		}
	}
	return events, nil
}

// Append stores events of a chat that has no turn running.
func (l *Log) Append(ctx context.Context, c db.Chat, list []event.Data) error {
	events, err := encodeAll(c.LastSeq, c.Turns, list)
	if err == nil {
		err = l.db.Append(tenant.With(ctx, c.Tenant), c.Key, events)
	}
	l.notify(c.Key)
	return err
}

// Rewind stores that a chat, which has no turn running, goes back to the end of one.
func (l *Log) Rewind(ctx context.Context, c db.Chat, to db.Turn, checkpoint string, left db.Snapshot) error {
	e, err := encode(c.LastSeq+1, c.Turns, event.ChatRewound{ToTurn: to.Number, SnapshotID: left.ID})
	if err == nil {
		err = l.db.RewindChat(ctx, c, to, checkpoint, left, e)
	}
	l.notify(c.Key)
	return err
}
