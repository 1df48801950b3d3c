package prose_test

import (
	"strings"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/api/prose"
)

// A script is words: "a:text" is a delta of block a, "-a" retracts it, and "tool" is a tool.
func TestStream(t *testing.T) {
	for script, want := range map[string]string{
		"a:He a:llo":                      "Hello",
		"a:One tool b:Two":                "One\n\nTwo",
		"a:He a:l -a b:H b:ello":          "Hello",
		"a:Hel -a b:H -b c:He c:l c:lo":   "Hello",
		"a:Hello -a b:He b:y b:!":         "Hello\n\nHey!",
		"a:Hello -a tool b:Hello":         "Hello\n\nHello",
		"a:One b:Tw -b c:Two":             "One\n\nTwo",
		"a:One b:Tw -a -b c:One d:Two":    "One\n\nTwo",
		"a:Hello -thought b:Again":        "Hello\n\nAgain",
		"a:日本 -a b:日 b:本 b:語 tool c:Done": "日本語\n\nDone",
	} {
		var s prose.Stream
		var got strings.Builder
		for word := range strings.FieldsSeq(script) {
			var data event.Data = event.ToolStarted{}
			if id, text, ok := strings.Cut(word, ":"); ok {
				data = event.TextDelta{ID: id, Text: text}
			} else if id, ok := strings.CutPrefix(word, "-"); ok {
				data = event.BlockRetracted{ID: id}
			}
			got.WriteString(s.Next(data))
		}
		if got.String() != want {
			t.Errorf("%s: got %q, want %q", script, got.String(), want)
		}
	}
}
