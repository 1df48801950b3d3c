package relay_test

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/base/fault"
)

// FuzzPost checks that what the relay takes can be stored as an event, and read from there again.
func FuzzPost(f *testing.F) {
	const fields = `"fields":[{"fieldId":"a","selector":"#a","kind":"select","label":"A","required":true,"currentValue":"","options":["b"]}]`
	for _, seed := range []string{
		`"relay.dispatch","timeoutMs":100,"request":{"type":"snapshot_request","requestId":"r","instruction":"Look.","document":"<p>"}`,
		`"relay.dispatch","request":{"type":"execute_request","requestId":"r","actions":[{"action":"fill","fieldId":"a","value":"b"},{"action":"click","fieldId":"a"}],` + fields + `}`,
		`"relay.respond","response":{"type":"snapshot_response","requestId":"r",` + fields + `}`,
		`"relay.respond","response":{"type":"execute_response","requestId":"r","report":{"applied":1,"skipped":0,"warnings":["w"]}}`,
		`"relay.respond","response":{"type":"error_response","requestId":"r","message":"No."}`,
		`"relay.respond","response":{"type":"snapshot_response","requestId":"r",` + strings.Replace(fields, "#a", "\xff", 1) + `}`,
	} {
		f.Add(`{"sessionId":"s","token":"t","type":` + seed + `}`)
	}
	f.Fuzz(func(t *testing.T, body string) {
		switch post, err := relay.ReadPost(httptest.NewRecorder(), httptest.NewRequest("POST", "/", strings.NewReader(body))); {
		case fault.Malformed.Is(err):
		case err != nil:
			t.Fatalf("the refusal is %#v", err)
		case post.Type == relay.Dispatch:
			checkRequest(t, *post.Request)
		default:
			checkResponse(t, *post.Response)
		}
	})
}

func storable(text []byte) bool { return json.Valid(text) && utf8.Valid(text) }

func checkRequest(t *testing.T, r relay.Request) {
	q, err := r.Question()
	if err != nil || !storable(q.Input) {
		t.Fatalf("the call's input is %q, %v", q.Input, err)
	}
	shown, _ := relay.RequestOf(event.CallRequested{ID: q.ID, Name: q.Name, Input: q.Input})
	if again, err := shown.Question(); err != nil || again.ID != q.ID || again.Name != q.Name || string(again.Input) != string(q.Input) {
		t.Errorf("%+v is shown to the page as %+v, %v", r, shown, err)
	}
}

func checkResponse(t *testing.T, r relay.Response) {
	for _, kind := range []string{relay.SnapshotRequest, relay.ExecuteRequest} {
		request := relay.Request{Type: kind, RequestID: "r", Input: relay.Input{Instruction: "Look.", Actions: []byte("[]"), Fields: []byte("[]")}}
		answer, _ := r.Answer(request)
		if (answer.Error == "") == (answer.Output == nil) {
			t.Fatalf("the answer is %+v", answer)
		}
		if q, _ := request.Question(); answer.Output != nil {
			if output, err := q.Accept(answer.Output); err == nil && !storable(output) {
				t.Errorf("the call's output is %q", output)
			}
		}
	}
}
