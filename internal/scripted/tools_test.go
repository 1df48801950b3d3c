package scripted_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/berth/berth/internal/scripted"
)

func TestRefusedTools(t *testing.T) {
	providers := []struct{ name, path, body string }{
		{"openai", "/v1/responses", `{"tools":[{"type":"namespace","name":"n","tools":[{"name":%q,"parameters":%s}]}]}`},
		{"openai", "/v1/chat/completions", `{"tools":[{"type":"function","function":{"name":%q,"parameters":%s}}]}`},
		{"google", "/v1beta/models/m:streamGenerateContent", `{"tools":[{"functionDeclarations":[{"name":%q,"parametersJsonSchema":%s}]}]}`},
		{"anthropic", "/v1/messages", `{"tools":[{"name":%q,"input_schema":%s}]}`},
	}
	for _, c := range []struct{ name, keywords, refusedBy string }{
		{"plain", `"properties":{"items":{"type":"array","items":{},"default":{"items":[]}}},"required":["items"]`, ""},
		{"a b", `"properties":{}`, "openai google anthropic"},
		{"a.b", `"properties":{}`, "openai anthropic"},
		{"key", `"properties":{"first name":{}}`, "anthropic"},
		{"long", `"properties":{"` + strings.Repeat("x", 65) + `":{}}`, "anthropic"},
		{"union", `"anyOf":[{}]`, "openai anthropic"},
		{"tuple", `"$defs":{"a":{"type":"array","items":[{}]}}`, "openai google anthropic"},
		{"list", `"properties":{"a":{"anyOf":[{"type":"array"}]}}`, "openai"},
		{"bound", `"properties":{"a":{"minimum":0,"exclusiveMinimum":true}}`, "google anthropic"},
		{"twice", `"properties":{"a":{}},"required":["a","a"]`, "anthropic"},
		{"nil", `"required":null`, "anthropic"},
		{"undefined", `"required":["a"]`, "google"},
		{"dangling", `"properties":{"a":{"$ref":"#/$defs/a"}}`, "google"},
		{"loop", `"properties":{"a":{"$ref":"#"}},"required":["a"]`, "google"},
		{"tree", `"properties":{"a":{"type":"array","items":{"$ref":"#"}}},"required":["a"]`, ""},
	} {
		for _, p := range providers {
			w := httptest.NewRecorder()
			body := fmt.Sprintf(p.body, c.name, `{"type":"object",`+c.keywords+`}`)
			new(scripted.Model).ServeHTTP(w, httptest.NewRequest(http.MethodPost, p.path, strings.NewReader(body)))
			if refused := w.Code == http.StatusBadRequest; refused != strings.Contains(c.refusedBy, p.name) {
				t.Errorf("%s answered %s with %d %.200s", p.name, c.name, w.Code, w.Body)
			}
		}
	}
}
