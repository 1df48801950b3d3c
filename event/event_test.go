package event_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/event"
)

func TestWireForm(t *testing.T) {
	const head = `{"seq":7,"turn":2,"time":"2026-01-02T03:04:05Z",`
	for want, data := range map[string]event.Data{
		`"type":"text.delta","id":"b","text":"<a>\n"}`:                                event.TextDelta{ID: "b", Text: "<a>\n"},
		`"type":"tool.finished","id":"t","output":"","is_error":false,"exit_code":0}`: event.ToolFinished{ID: "t", ExitCode: new(0)},
		`"type":"from.the.future","n":[1]}`:                                           event.Unknown{Name: "from.the.future", Fields: map[string]json.RawMessage{"n": []byte("[1]")}},
		`"type":"bare"}`:                                                              event.Unknown{Name: "bare", Fields: map[string]json.RawMessage{}},
	} {
		e := event.Event{Seq: 7, Turn: 2, Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Data: data}
		if got, err := e.MarshalJSON(); err != nil || string(got) != head+want {
			t.Errorf("got %s, %v\nwant %s", got, err, head+want)
		}
		var back event.Event
		if err := json.Unmarshal([]byte(head+want), &back); err != nil || !cmp.Equal(back, e) {
			t.Errorf("%s reads as %+v, %v", want, back, err)
		}
	}
}
