package model

import "testing"

func TestOpenAILooksUpNoReasoning(t *testing.T) {
	const bare, whole = `{"input":[{"type":"reasoning","id":"rs_1","summary":[]}]}`, `{"input":[{"type":"reasoning","id":"rs_1","encrypted_content":"e"}]}`
	for _, c := range []struct {
		body             string
		official, passes bool
	}{{bare, true, false}, {whole, true, true}, {bare, false, true}} {
		if found := OpenAI.request.check([]byte(c.body), scope{official: c.official}); (found == nil) != c.passes {
			t.Errorf("%+v: got %v", c, found)
		}
	}
}
