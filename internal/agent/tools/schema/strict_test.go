package schema_test

import (
	"fmt"
	"testing"

	"github.com/berth/berth/internal/agent/tools/schema"
	tb "github.com/berth/berth/internal/testbed"
)

func TestStrict(t *testing.T) {
	with := func(property string) string {
		return fmt.Sprintf(`{"type":"object","properties":{"a":%s},"required":["a"],"additionalProperties":false}`, property)
	}
	const text = `{"type":["string","null"],"enum":["x",null]}`
	for _, fit := range []string{with(text), with(`{"type":"array","items":` + with(text) + `}`)} {
		tb.Equal(t, "without its draft", string(schema.Strict([]byte(`{"$schema":"http://json-schema.org/draft-07/schema#",`+fit[1:]))), fit)
	}
	for _, unfit := range []string{
		text, with(`{}`), with(`true`), with(`{"type":"array"}`), with(`{"type":"object"}`), with(`{"$ref":"#"}`), with(`{"type":"string","default":"x"}`),
		with(with(with(with(with(with(text)))))),
		`{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":false}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"required":["a"]}`,
	} {
		tb.Equal(t, unfit, string(schema.Strict([]byte(unfit))), "")
	}
}
