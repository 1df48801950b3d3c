package model

import (
	"strings"
	"testing"
)

func TestOpenAILooksUpNoReasoning(t *testing.T) {
	const bare, whole = `{"type":"reasoning","id":"rs_1","summary":[]}`, `{"type":"reasoning","id":"rs_1","encrypted_content":"e"}`
	for _, c := range []struct{ input, url, want string }{
		{"[" + bare + "]", OpenAI.defaultURL, "dropped"},
		{"[" + whole + "]", OpenAI.defaultURL, "sent"},
		{"[" + bare + "]", "http://local.invalid", "sent"},
		{bare, OpenAI.defaultURL, "refused"},
		{"[" + bare + `],"input":[]`, OpenAI.defaultURL, "refused"},
	} {
		client := NewClient(Providers{"openai": {Name: "openai", API: OpenAI, URL: c.url}})
		p := client.NewProxy(Grant{API: OpenAI}, func() bool { return false }, func(string) {})
		q, got := &request{protocol: responses, content: []byte(`{"input":` + c.input + "}")}, "dropped"
		if p.check(q) != nil {
			got = "refused"
		} else if strings.Contains(string(p.newCall(q, p.route[0]).body), "rs_1") {
			got = "sent"
		}
		if got != c.want {
			t.Errorf("%+v: it is %s", c, got)
		}
	}
}
