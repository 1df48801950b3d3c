package schema_test

import (
	"fmt"
	"testing"

	"github.com/berth/berth/internal/agent/tools/schema"
	tb "github.com/berth/berth/internal/testbed"
)

func TestCheck(t *testing.T) {
	for _, c := range []struct{ name, schema, good, bad, wantErr string }{
		{"type", `{"properties": {"n": {"type": "integer"}}}`, `{"n": 1}`, `{"n": "1"}`, "/properties/n"},
		{"draft 4", `{"$schema": "http://json-schema.org/draft-04/schema#", "required": ["a"]}`, `{"a": 1}`, `{}`, `"a"`},
		{"tuple", `{"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}`, `["a", 1]`, `[1]`, "string"},
		{"tuple of no draft", `{"items": [{"type": "string"}], "additionalItems": false}`, `["a"]`, `["a", "b"]`, "items"},
		{"open bound", `{"minimum": 0, "exclusiveMinimum": true}`, `1`, `0`, "exclusiveMinimum"},
		{"beside a $ref", `{"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/definitions/a", "maximum": 0, "definitions": {"a": {"type": "number"}}}`, `1`, `""`, "number"},
		{"pattern", `{"properties": {"pattern": {"pattern": "^a"}}}`, `{"pattern": "ab"}`, `{"pattern": "b"}`, "^a"},
		{"lookahead", `{"type": "string", "pattern": "^(?!\\.)"}`, `"a"`, `1`, "string"},
		{"cents", `{"type": "number", "multipleOf": 0.01}`, `0.07`, `"a"`, "number"},
		{"dozens", `{"multipleOf": 12}`, `24`, `25`, "multipleOf"},
		{"tree", `{"type": "object", "properties": {"next": {"$ref": "#"}}}`, `{"next": {"next": {}}}`, `{"next": {"next": 1}}`, "object"},
	} {
		s := tb.Must(schema.Compile([]byte(c.schema)))(t)
		tb.Equal(t, c.name, s.Check([]byte(c.good)), nil)
		tb.Contains(t, c.name, fmt.Sprint(s.Check([]byte(c.bad))), c.wantErr)
	}
}

func TestRefused(t *testing.T) {
	for text, wantErr := range map[string]string{
		`[]`:            "not a JSON object",
		`{"$ref": "#"}`: "back to itself",
		`{"properties": {"x": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"anyOf": [{"$ref": "#/$defs/a/anyOf/0"}]}}}`: "back to itself",
		`{"$defs": {"a b": {"not": {"$ref": "#/$defs/a%20b"}}}}`:                                                   "back to itself",
		`{"$ref": "file:///etc/passwd"}`:                                                                           "within the schema",
		`{"$dynamicRef": "#x"}`:                                                                                    "not supported",
		`{"$ref": "#/$defs/none"}`:                                                                                 "none",
		`{"required": "a"}`:                                                                                        "required",
	} {
		_, err := schema.Compile([]byte(text))
		tb.Contains(t, text, fmt.Sprint(err), wantErr)
	}
}
