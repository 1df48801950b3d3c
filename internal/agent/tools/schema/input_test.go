package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/internal/agent/tools/schema"
	tb "github.com/berth/berth/internal/testbed"
)

const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`

// object returns an object's schema with these keywords.
func object(keywords string) string { return `{"type":"object",` + keywords + `}` }

var (
	long   = strings.Repeat("x", 64)
	codex  = schema.Quirks{DropsTuples: true}
	google = schema.Quirks{RefusesLoops: true}
)

var offers = []struct {
	name, own string
	quirks    schema.Quirks
	want      string
}{
	{
		name: "order and digits",
		own:  `"properties":{"z":{"maximum":12345678901234567890,"description":"a < b"},"a":{"pattern":"^(?!a)","multipleOf":0.01}},"additionalProperties":false`,
		want: `"properties":{"z":{"maximum":12345678901234567890,"description":"a < b"},"a":{"pattern":"^(?!a)","multipleOf":0.01}},"additionalProperties":false`,
	}, {
		name: "names",
		own:  `"properties":{"prénom":{"description":"Given."},"名前":{},"":{},"a b":{},"a_b":{},"a[b]":{}},"required":["a b"],"dependencies":{"":["名前"],"a b":{"minProperties":2}}`,
		want: `"properties":{"prenom":{"description":"Given.\nStands for the property \"prénom\"."},"property":{"description":"Stands for the property \"名前\"."},` +
			`"property_2":{"description":"Stands for the property \"\"."},"a_b_2":{"description":"Stands for the property \"a b\"."},"a_b":{},` +
			`"a_b_3":{"description":"Stands for the property \"a[b]\"."}},"required":["a_b_2"],"dependentRequired":{"property_2":["property"]},"dependentSchemas":{"a_b_2":{"minProperties":2}}`,
	}, {
		name: "long names",
		own:  `"properties":{"` + long + `y":{},"` + long + `":{}}`,
		want: `"properties":{"` + long[2:] + `_2":{"description":"Stands for the property \"` + long + `y\"."},"` + long + `":{}}`,
	}, {
		name: "names in a default",
		own:  `"properties":{"a b":{}},"default":{"a b":{"a b":1}}`,
		want: `"properties":{"a_b":{"description":"Stands for the property \"a b\"."}},"default":{"a_b":{"a b":1}}`,
	}, {
		name: "Gemini CLI's key",
		own:  `"properties":{"wait_for_previous":{}}`,
		want: `"properties":{"wait_for_previous_2":{"description":"Stands for the property \"wait_for_previous\"."}}`,
	}, {
		name: "a record of Zod's",
		own:  `"propertyNames":{"enum":["a b"]},"additionalProperties":{"type":"number"},"required":["a b"]`,
		want: `"additionalProperties":{"type":"number"},"required":["a_b"],"properties":{"a_b":{"type":"number","description":"Stands for the property \"a b\"."}}`,
	}, {
		name: "tuples",
		own:  draft7 + `"properties":{"a":{"items":[{"type":"number"}],"additionalItems":false},"b":{"items":[],"additionalItems":false},"c":{"items":{},"additionalItems":false}}`,
		want: `"properties":{"a":{"prefixItems":[{"type":"number"}],"items":false},"b":{"items":false},"c":{"items":{}}}`,
	}, {
		name: "tuples for Codex", quirks: codex,
		own: `"properties":{"a":{"items":[{"type":"number"},{"type":"number"}],"additionalItems":false},"b":{"prefixItems":[{"type":"number"}],"items":{"type":"string"}}}`,
		want: `"properties":{"a":{"prefixItems":[{"type":"number"},{"type":"number"}],"items":{"type":"number"},"maxItems":2,"description":"Its items, in order: number, number."},` +
			`"b":{"prefixItems":[{"type":"number"}],"items":{"anyOf":[{"type":"number"},{"type":"string"}]},"description":"Its items, in order: number, and any more."}}`,
	}, {
		name: "draft 4",
		own:  `"id":"x","properties":{"id":{"minimum":0,"exclusiveMinimum":true,"maximum":9,"exclusiveMaximum":false}}`,
		want: `"properties":{"id":{"exclusiveMinimum":0,"maximum":9}}`,
	}, {
		name: "mistakes",
		own:  `"properties":{"a":{"type":["string","string"],"maxLength":-1,"anyOf":[],"enum":null,"default":null}},"required":["a","a"]`,
		want: `"properties":{"a":{"type":["string"],"default":null}},"required":["a"]`,
	}, {
		name: "short forms",
		own:  `"properties":{"any":true,"none":false,"list":{"type":"array","x-mcp-header":"A"},"x-mcp-header":{"const":true}}`,
		want: `"properties":{"any":{},"none":{"not":{}},"list":{"type":"array","items":{}},"x-mcp-header":{"const":true}}`,
	}, {
		name: "references",
		own:  `"properties":{"t":{"items":[{"type":"null"}]},"a":{"$ref":"#/properties/t/items/0"},"b":{"$ref":"#/definitions/A%20B"}},"definitions":{"A B":{"type":"string"},"unused":{}}`,
		want: `"properties":{"t":{"prefixItems":[{"$ref":"#/$defs/0"}]},"a":{"$ref":"#/$defs/0"},"b":{"$ref":"#/$defs/A_B"}},"$defs":{"A_B":{"type":"string"},"0":{"type":"null"}}`,
	}, {
		name: "loops for Google", quirks: google,
		own:  `"properties":{"must":{"$ref":"#"},"may":{"$ref":"#"},"list":{"items":{"$ref":"#"}}},"required":["must","list"]`,
		want: `"properties":{"must":{"type":"object","description":"Recursive: it has the same form as the value that holds it."},"may":{"$ref":"#"},"list":{"items":{"$ref":"#"}}},"required":["must","list"]`,
	}, {
		name: "an intersection",
		own:  `"allOf":[{"$ref":"#/$defs/a"},{"properties":{"b":{"type":"string"}},"required":["b"]}],"$defs":{"a":{"properties":{"a":{"type":"null"}},"required":["a"]}}`,
		want: `"properties":{"a":{"type":"null"},"b":{"type":"string"}},"required":["a","b"]`,
	},
}

func TestOffer(t *testing.T) {
	for _, c := range offers {
		offer := tb.Must(schema.CompileInput([]byte(object(c.own))))(t).Offer(c.quirks)
		tb.Equal(t, c.name, string(offer.Schema), object(c.want))
		tb.Equal(t, c.name+": the note", offer.Note, "")
	}
}

const union = `{"oneOf":[
	{"type":"object","properties":{"kind":{"const":"circle"},"the radius":{"type":"number"}},"required":["kind","the radius"],"additionalProperties":false},
	{"type":"object","properties":{"kind":{"const":"dot"},"colour":{"type":"string"}},"required":["kind"],"additionalProperties":false}]}`

func TestOfferOfUnion(t *testing.T) {
	offer := tb.Must(schema.CompileInput([]byte(union)))(t).Offer(schema.Quirks{})
	tb.Equal(t, "the schema", string(offer.Schema), `{"properties":{"kind":{"anyOf":[{"const":"circle"},{"const":"dot"}]},`+
		`"the_radius":{"type":"number","description":"Stands for the property \"the radius\"."},"colour":{"type":"string"}},"required":["kind"],"type":"object"}`)
	tb.Contains(t, "the note", offer.Note, "exactly one", `{kind: "circle", the_radius}`, `{kind: "dot", colour?}`)
}

func TestAccept(t *testing.T) {
	var (
		strict   = object(`"properties":{"first name":{"type":"string"},"n":{}},"required":["first name"],"additionalProperties":false`)
		loose    = object(`"properties":{"a b":{},"map":{"type":"object"}}`)
		waits    = object(`"properties":{"wait_for_previous":{"type":"string"}}`)
		waitsToo = object(`"properties":{"wait_for_previous":{"type":"boolean"}}`)
		nested   = object(draft7 + `"properties":{"the list":{"items":{"$ref":"#/definitions/a"}},"pair":{"items":[{},{"$ref":"#/definitions/a"}]},` +
			`"map":{"additionalProperties":{"anyOf":[{"type":"null"},{"$ref":"#/definitions/a"}]}},"keyed":{"patternProperties":{"^k":{"$ref":"#/definitions/a"}}}},` +
			`"definitions":{"a":{"type":"object","properties":{"x/y z":{"type":"integer"}}}}`)
	)
	for _, c := range []struct{ name, schema, arguments, want, wantErr string }{
		{name: "an alias", schema: strict, arguments: `{"n":12345678901234567890.10,"first_name":"<a>"}`, want: `{"n":12345678901234567890.10,"first name":"<a>"}`},
		{name: "its own name", schema: strict, arguments: `{"first name":"a"}`, want: `{"first name":"a"}`},
		{name: "missing", schema: strict, arguments: `{}`, wantErr: `["first_name"]`},
		{name: "unfit", schema: strict, arguments: `{"first_name":1}`, wantErr: "/properties/first_name: "},
		{name: "no object", schema: `{"anyOf":[{"type":"object"},{}]}`, arguments: `1`, wantErr: "not a JSON object"},
		{name: "a map's keys", schema: loose, arguments: `{"a_b":1,"map":{"a_b":2}}`, want: `{"a b":1,"map":{"a_b":2}}`},
		{name: "both names", schema: loose, arguments: `{"a_b":1,"a b":2}`, want: `{"a_b":1,"a b":2}`},
		{
			name: "nested", schema: nested,
			arguments: `{"the_list":[{"x_y_z":1}],"pair":[{"x_y_z":2},{"x_y_z":3}],"map":{"x_y_z":{"x_y_z":4}},"keyed":{"k":{"x_y_z":5},"j":{"x_y_z":6}}}`,
			want:      `{"the list":[{"x/y z":1}],"pair":[{"x_y_z":2},{"x/y z":3}],"map":{"x_y_z":{"x/y z":4}},"keyed":{"k":{"x/y z":5},"j":{"x_y_z":6}}}`,
		},
		{name: "nested and unfit", schema: nested, arguments: `{"the_list":[{"x_y_z":"a"}]}`, wantErr: "/$defs/a/properties/x_y_z: "},
		{name: "a union", schema: union, arguments: `{"kind":"circle","the_radius":1}`, want: `{"kind":"circle","the radius":1}`},
		{name: "no branch of it", schema: union, arguments: `{"kind":"dot","the_radius":1}`, wantErr: "oneOf"},

		{name: "Gemini's key, strict", schema: strict, arguments: `{"wait_for_previous":true,"first_name":"a"}`, want: `{"first name":"a"}`},
		{name: "Gemini's key, loose", schema: loose, arguments: `{"wait_for_previous":false,"map":{"wait_for_previous":1}}`, want: `{"map":{"wait_for_previous":1}}`},
		{name: "Gemini's key and the app's", schema: waitsToo, arguments: `{"wait_for_previous":true,"wait_for_previous_2":false}`, want: `{"wait_for_previous":false}`},
		{name: "the app's key", schema: waitsToo, arguments: `{"wait_for_previous":true}`, want: `{"wait_for_previous":true}`},
		{name: "Gemini's key, by its type", schema: waits, arguments: `{"wait_for_previous":true}`, want: `{}`},
		{name: "the app's key, unfit", schema: waits, arguments: `{"wait_for_previous_2":true}`, wantErr: "wait_for_previous_2"},
	} {
		got, err := tb.Must(schema.CompileInput([]byte(c.schema)))(t).Accept([]byte(c.arguments))
		tb.Equal(t, fmt.Sprint(c.name, ": ", err), string(got), c.want)
		tb.Contains(t, c.name, fmt.Sprint(err), c.wantErr)
	}
}

func TestInputIsAnObject(t *testing.T) {
	for _, text := range []string{`{}`, `{"type":"string"}`, `{"anyOf":[{"type":"string"}]}`, `{"type":"array","allOf":[{"type":"object"}]}`} {
		_, err := schema.CompileInput([]byte(text))
		tb.Contains(t, text, fmt.Sprint(err), `"type": "object"`)
	}
}

// Each level of these tuples is needed twice.
func TestOfferStaysSmall(t *testing.T) {
	text := object(`"properties":{"a":` + strings.Repeat(`{"prefixItems":[`, 16) + `{}` + strings.Repeat(`]}`, 16) + `}`)
	if size := len(tb.Must(schema.CompileInput([]byte(text)))(t).Offer(codex).Schema); size > 50*len(text) {
		t.Errorf("%d bytes became %d", len(text), size)
	}
}

// FuzzOffer checks that the offer of any valid schema is one too.
func FuzzOffer(f *testing.F) {
	f.Add(union)
	for _, c := range offers {
		f.Add(object(c.own))
	}
	f.Fuzz(func(t *testing.T, text string) {
		input, err := schema.CompileInput([]byte(text))
		if err != nil {
			return
		}
		_, _ = input.Accept([]byte(text))
		offer := input.Offer(schema.Quirks{DropsTuples: true, RefusesLoops: true, Validates: true})
		if _, err := schema.CompileInput(offer.Schema); err != nil {
			t.Fatalf("%s: %v", offer.Schema, err)
		}
	})
}
