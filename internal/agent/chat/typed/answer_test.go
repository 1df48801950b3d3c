package typed_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat/typed"
	"github.com/berth/berth/internal/base/fault"
	tb "github.com/berth/berth/internal/testbed"
)

func after(schema string, events ...event.Data) *typed.Answer {
	a := new(typed.Answer)
	a.Expect(json.RawMessage(schema))
	for _, data := range events {
		a.Note(data)
	}
	return a
}

func TestTextsThatCount(t *testing.T) {
	ticks := strings.NewReplacer("'''", "```").Replace
	for text, want := range map[string]string{
		` {"id": 12345678901234567890123} `:    `{"id":12345678901234567890123}`,
		"null":                                 "null",
		`"a <b>"`:                              `"a <b>"`,
		"Done.\n'''json\n[1, 2]\n'''\n":        "[1,2]",
		"Done: '''JSON [1]'''":                 "[1]",
		"'''\r\ntrue\r\n'''":                   "true",
		"~~~json\n12\n~~~":                     "12",
		"'''js\nf()\n'''\nSo:\n'''\n{}\n'''":   "{}",
		"'''json\n[1]\n'''\n'''json\n[2]\n'''": "[2]",
		"'''json\n[\"'''sh\\nls\\n'''\"]\n'''": `["'''sh\nls\n'''"]`,
	} {
		a := after(`{}`, event.TextDelta{ID: "a", Text: ticks(text)})
		tb.Check(t, a.Conclude())
		tb.Equal(t, text, string(a.Value()), ticks(want))
	}
	for text, reason := range map[string]string{
		"":                             "is not JSON",
		`It is {"n": 1}`:               "is not JSON",
		"'''json\n{}\n'''\nThat's it.": "is not JSON",
		"'''json\n{\"n\": 1,}\n'''":    "not valid JSON: invalid character '}'",
		`{"n": 1} {"n": 2}`:            "not valid JSON",
		`{"n": "one"}`:                 "does not fit the schema: /properties/n",
	} {
		a := after(`{"properties": {"n": {"type": "integer"}}}`, event.TextDelta{ID: "a", Text: ticks(text)})
		tb.Contains(t, text, fmt.Sprint(a.Conclude()), reason)
	}
}

func TestOnlyTheLastReplyCounts(t *testing.T) {
	text := func(id, text string) event.Data { return event.TextDelta{ID: id, Text: text} }
	for want, events := range map[string][]event.Data{
		"[1]":   {text("a", "[0]"), event.ToolStarted{}, text("b", "["), text("b", "1]")},
		"[2]":   {text("a", "First some words."), text("b", "[2]")},
		"[3,3]": {text("a", "[3,"), text("b", "3]")},
		"[4]":   {text("a", "[4]"), text("b", "[0]"), event.BlockRetracted{ID: "b"}},
		"[5]":   {text("a", "[5]"), event.PlanUpdated{}},
		"":      {text("a", "[0]"), event.ToolStarted{}, text("b", "No.")},
	} {
		a := after(`{"type": "array"}`, events...)
		tb.Equal(t, "it concludes", a.Conclude() == nil, want != "")
		tb.Equal(t, "the value", string(a.Value()), want)
	}
}

func TestSubmissions(t *testing.T) {
	a := after(`{"type": "integer"}`, event.TextDelta{ID: "a", Text: "Here it comes."})
	tb.Check(t, errors.Join(a.Submit("12"), a.Conclude()))
	tb.Equal(t, "the value", string(a.Value()), "12")

	a = after(`{"type": "integer"}`)
	for _, err := range []error{a.Submit("{}"), a.Conclude()} {
		if _, ok := errors.AsType[typed.Misfit](err); !ok {
			t.Errorf("got %v, want a misfit", err)
		}
	}
	tb.Equal(t, "the third", fault.Code(a.Submit("1.5")), typed.CodeInvalid)
}
