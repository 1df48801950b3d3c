package eventlog

import (
	"context"
	"encoding/json"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// A Call is a call as the log has it.
type Call struct {
	event.CallRequested
	Seq  int64 // of its request
	Turn int
	Time time.Time
	End  *event.CallAnswered // nil while it is pending
}

// Event returns the call's request.
func (c Call) Event() event.Event {
	return event.Event{Seq: c.Seq, Turn: c.Turn, Time: c.Time, Data: c.CallRequested}
}

// Calls returns the calls of a turn, oldest first.
func (l *Log) Calls(ctx context.Context, chatKey string, turn int) ([]Call, error) {
	return pair(l.db.CallsOfTurn(ctx, chatKey, turn))
}

// Call returns a call by its id.
func (l *Log) Call(ctx context.Context, chatKey, id string) (Call, error) {
	calls, err := pair(l.db.Call(ctx, chatKey, id))
	switch {
	case err != nil:
		return Call{}, err
	case len(calls) == 0:
		return Call{}, fault.NotFound.New("call_not_found", "The chat has no call %.200q.", id)
	}
	return calls[0], nil
}

func pair(stored []db.Event, err error) (calls []Call, _ error) {
	index := make(map[string]int)
	for i := 0; i < len(stored) && err == nil; i++ {
		var e event.Event
		err = json.Unmarshal(stored[i].JSON, &e)
		switch d := e.Data.(type) {
		case event.CallRequested:
			index[d.ID], calls = len(calls), append(calls, Call{CallRequested: d, Seq: e.Seq, Turn: e.Turn, Time: e.Time})
		case event.CallAnswered:
			calls[index[d.ID]].End = &d
		}
	}
	return calls, err
}

func callID(data event.Data) string {
	switch d := data.(type) {
	case event.CallRequested:
		return d.ID
	case event.CallAnswered:
		return d.ID
	}
	return ""
}
