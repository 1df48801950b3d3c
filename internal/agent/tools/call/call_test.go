package call_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/base/fault"
	tb "github.com/berth/berth/internal/testbed"
)

var approval = call.Question{CallRequested: event.CallRequested{Kind: event.Approval, Name: "command"}}

func TestEveryCallEndsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log []string
		board := call.NewBoard(call.Timeouts{Tool: time.Minute, Person: time.Minute}, func(data event.Data) error {
			log = append(log, data.Type())
			return nil
		})
		ends := make(chan event.CallAnswered, 10)
		post := func(timeout time.Duration) string {
			q := approval
			q.Timeout = timeout
			return tb.Must(board.Post(q, func(a event.CallAnswered) { ends <- a }))(t)
		}

		id := post(0)
		_, err := board.Answer(id, event.Answer{Output: []byte("1")})
		tb.Equal(t, "an answer of another kind", fault.Code(err), "invalid_request")
		tb.Must(board.Answer(id, event.Answer{Approved: new(true)}))(t)
		_, err = board.Answer(id, event.Answer{Approved: new(false)})
		tb.Equal(t, "a second answer", errors.Is(err, call.ErrNotPending), true)
		tb.Equal(t, "the first holds", *(<-ends).Approved, true)

		for timeout, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: time.Minute} {
			began := time.Now()
			post(timeout)
			tb.Equal(t, "the reason", (<-ends).Reason, event.Expired)
			tb.Equal(t, "the wait", time.Since(began), want)
		}

		post(0)
		board.Close(event.TurnEnded)
		tb.Equal(t, "at the turn's end", (<-ends).Reason, event.TurnEnded)
		_, err = board.Post(approval, nil)
		tb.Equal(t, "after it", errors.Is(err, call.ErrClosed), true)
		time.Sleep(time.Hour)
		tb.Equal(t, "more ends", len(ends), 0)
		tb.Equal(t, "the log", log, slices.Repeat([]string{"call.requested", "call.answered"}, 4))
	})
}

func TestAnApprovalThatCannotBeRecordedIsDenied(t *testing.T) {
	board := call.NewBoard(call.Timeouts{Tool: time.Minute, Person: time.Minute}, func(data event.Data) error {
		if _, ok := data.(event.CallAnswered); ok {
			return errors.New("no database")
		}
		return nil
	})
	var end event.CallAnswered
	id := tb.Must(board.Post(approval, func(a event.CallAnswered) { end = a }))(t)
	_, err := board.Answer(id, event.Answer{Approved: new(true)})
	tb.Contains(t, "the error", fmt.Sprint(err), "no database")
	tb.Equal(t, "approved", *end.Approved, false)
}
