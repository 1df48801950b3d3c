package giselle

import (
	"bytes"
	"encoding/json"
	"net/http/httptest"
	"testing"
	"unicode/utf8"

	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/base/fault"
)

// FuzzBody reads a body as each of the two dialects of /agent-api/run does.
func FuzzBody(f *testing.F) {
	for _, seed := range []string{
		`"session_id":"s","agent_type":7,"files":[{"name":"../a b","url":"u"},{"name":".._a_b","url":"u"},{"name":"..","url":"u"}]`,
		`"chat_id":"a/b","agent_type":"codex","snapshot_id":"default","tool_results":[{"toolCallId":"c","output":{"type":"json","value":{"fields":[]}}}]`,
		`"chat_id":"a","agent_type":"a","snapshot_id":"a","tool_results":[{"output":[{"type":"text","text":"{\"value\":\"no\"}"}]},{"output":{"type":"execution-denied"}},{}]`,
	} {
		f.Add([]byte(`{"type":"agent.run","message":"Hi",` + seed + `}`))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		read := func(v any) bool {
			err := readBody(httptest.NewRecorder(), httptest.NewRequest("POST", "/", bytes.NewReader(body)), v)
			if err != nil && !fault.Malformed.Is(err) {
				t.Fatalf("the refusal is %#v", err)
			}
			return err == nil
		}
		if q := new(chatRequest); read(q) && q.check() == nil {
			if err := chat.CheckID(chatID(q.ChatID)); err != nil {
				t.Errorf("%q: %v", q.ChatID, err)
			}
			for _, result := range q.ToolResults {
				if a := unwrap(result.Output); (a.Error == "") != json.Valid(a.Output) || !utf8.Valid(a.Output) {
					t.Errorf("%s is taken for %+v", result.Output, a)
				}
			}
		}
		if q := new(runRequest); read(q) && q.problems() == nil {
			files, _ := q.files()
			for _, file := range new(server).attachments(t.Context(), files) {
				if name, err := chat.UploadPath(file.Name); err != nil || name != "uploads/"+file.Name {
					t.Errorf("%q goes to %q, %v", file.Name, name, err)
				}
			}
		}
	})
}
