package eventlog

import (
	"context"

	"github.com/berth/berth/event"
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
	if w.failure != nil { // Events were dropped, so only the log knows what is open.
		return w.log.Abort(ctx, w.turn, end)
	}
	return w.log.finish(ctx, w.turn, w.open, end)
}

// Abort ends a turn without its writer.
func (l *Log) Abort(ctx context.Context, turn db.Turn, end Ending) error {
	open, err := l.openWork(ctx, turn)
	if err != nil {
		return err
	}
	return l.finish(ctx, turn, open, end)
}

// openWork reads a running turn's events, to find what is still open.
func (l *Log) openWork(ctx context.Context, turn db.Turn) (open openWork, _ error) {
	for e, err := range Decode(l.Read(ctx, turn.ChatKey, turn.FirstSeq-1)) {
		if err != nil {
			return open, err
		}
		open.admit(e.Data)
	}
	return open, nil
}

func (l *Log) finish(ctx context.Context, turn db.Turn, open openWork, end Ending) error {
	end.Outcome.Status = string(end.Finished.Status)
	return l.Write(ctx, turn.ChatKey, append(append(open.close(end.Finished), end.Before...), end.Finished), func(events []db.Event) error {
		return l.db.FinishTurn(ctx, turn, events, end.Outcome)
	})
}
