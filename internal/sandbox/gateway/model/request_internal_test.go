package model

import (
	"net/http"
	"strings"
	"testing"
)

func TestOpenAILooksUpNoReasoning(t *testing.T) {
	const bare, whole = `{"input":[{"type":"reasoning","id":"rs_1","summary":[]}]}`, `{"input":[{"type":"reasoning","id":"rs_1","encrypted_content":"e"}]}`
	for _, c := range []struct {
		body, url string
		isSent    bool
	}{{bare, OpenAI.defaultURL, false}, {whole, OpenAI.defaultURL, true}, {bare, "http://local.invalid", true}} {
		client := NewClient(Providers{"openai": {Name: "openai", API: OpenAI, URL: c.url}})
		p, q := client.NewProxy(Grant{API: OpenAI}, func() bool { return false }, nil), &request{content: []byte(c.body), header: make(http.Header)}
		if err := p.check(q); err != nil {
			t.Fatal(err)
		}
		if body := string(p.newCall(q, p.route[0]).body); strings.Contains(body, "rs_1") != c.isSent {
			t.Errorf("%+v: the body is %s", c, body)
		}
	}
}
