package native

import (
	"bytes"
	"encoding/json"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/agent/tools/schema"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
)

// FuzzBody checks that a body is refused as the client's fault, or else means what the Go client would send for it.
func FuzzBody(f *testing.F) {
	seeds := []struct {
		of   any
		body string
	}{
		{berth.ChatOptions{}, `{"id":"a","cli":"codex","env":{"A":"b"},"network":["packages","*.example.com:8080","[::1]"],"approvals":"always","metadata":{"a":"b"}}`},
		{berth.ChatOptions{}, `{"tools":{"browser":{"relay_url":"https://example.com"},"mcp":[{"name":"a","command":"b"},{"name":"c","url":"http://example.com","headers":{"A":"b"}}]}}`},
		{berth.ChatOptions{}, `{"tools":{"client":[{"name":"a","input_schema":{"type":"object","properties":{"type":{"$ref":"#/$defs/a"},"b":{"items":{"$ref":"#"}}},"$defs":{"a":{"anyOf":[{"pattern":"^o"},{"not":{"enum":[1]}}]}}}}]}}`},
		{berth.ChatOptions{}, `{"tools":{"client":[{"name":"a","input_schema":{"$schema":"draft-07","type":"object","allOf":[{"$ref":"#/definitions/a"}],"definitions":{"a":{"if":true,"then":{"required":["b"]}}}}}]}}`},
		{berth.ChatPatch{}, "\ufeff" + `{"model":"m","env":{"A":"b"},"network":"none","tools":{"browser":false}}`},
		{berth.Message{}, `{"message":"Hi","files":[{"path":"a/b"},{"name":"../c","content_base64":"aGk="},{"name":"d","url":"data:,hi"}],"history":[{"role":"user","text":"a"}]}`},
		{berth.Build{}, `{"base":"default","steps":[{"files":[{"path":"a","content":"b","mode":"0755"},{"path":"c","content_base64":"aGk=","mode":420}]},{"cmd":"ls","args":["-l"]}],"timeout_seconds":9}`},
		{berth.Command{}, `{"cmd":"cat","args":["-"],"env":{"A":"b"},"cwd":"/"}`},
		{berth.SandboxOptions{}, `{"name":"a","persistent":false,"ports":[80],"resources":{"cpus":0.5},"retention":{"ttl_seconds":0},"network_rules":[{"host":"*","match":{"path":{"exact":""}},"response":{"status":403}}]}`},
		{berth.SandboxForkOptions{}, `{"name":"a","tags":{"a":"b"},"ports":[],"network":"none"}`},
		{event.Answer{}, `{"output":{"a":[1.5,null]},"approved":true}`},
	}
	for i, seed := range seeds {
		f.Add(uint8(i), []byte(seed.body))
	}
	s := new(server)
	s.Schemas = api.NewSchemas()
	f.Fuzz(func(t *testing.T, which uint8, body []byte) {
		of := reflect.TypeOf(seeds[int(which)%len(seeds)].of)
		v, again := reflect.New(of).Interface(), reflect.New(of).Interface()
		if refused(t, s.readBody(httptest.NewRecorder(), httptest.NewRequest("POST", "/", bytes.NewReader(body)), v)) {
			return
		}
		first, err := json.Marshal(v)
		if err == nil {
			err = json.Unmarshal(first, again)
		}
		if second, _ := json.Marshal(again); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%s came back as %s, %v", first, second, err)
		}
		switch v := v.(type) {
		case *berth.ChatOptions:
			refused(t, egress.Policy(v.Network).Check())
			checkTools(t, *v)
		case *berth.Message:
			files, err := s.attachments(t.Context(), v.Files)
			refused(t, err)
			for _, file := range files {
				if file.Path != "" && !filepath.IsLocal(file.Path) {
					t.Errorf("a file goes to %q", file.Path)
				}
			}
		}
	})
}

func refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !fault.Malformed.Is(err) && !fault.Invalid.Is(err) {
		t.Fatalf("the refusal is %#v", err)
	}
	return err != nil
}

// checkTools uses each schema that is accepted. The validator must come to an end.
func checkTools(t *testing.T, opts berth.ChatOptions) {
	if refused(t, api.ChatOptions(opts).Tools.Over(tools.Choice{}).Check(opts.Env)) {
		return
	}
	for _, tool := range opts.Tools.Client {
		compiled, err := schema.CompileInput(tool.InputSchema)
		if err != nil { // It has none.
			continue
		}
		_, _ = compiled.Accept(tool.InputSchema)
		_, _ = compiled.Accept([]byte(`{"a":1,"b":[{"b":[]},"c"]}`))
	}
}
