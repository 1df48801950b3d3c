package main

import (
	"strings"
	"testing"

	"github.com/berth/berth/event"
)

func TestAToolsOutputIsShownOnce(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	for live, want := range map[string]string{
		"": "a\nb\n", "a\n": "a\nb\n", "a\nb\n": "a\nb\n", "b\n": "b\nits output began with:\na\n", "c\n": "c\na\nb\n",
	} {
		var got strings.Builder
		p := printerTo(nil, &got, true)
		for _, data := range []event.Data{event.ToolOutput{ID: "t", Text: live}, event.ToolFinished{ID: "t", Output: "a\nb\n"}} {
			if err := p.show(event.Event{Data: data}); err != nil {
				t.Fatal(err)
			}
		}
		if got.String() != want {
			t.Errorf("after %q live: got %q, want %q", live, got.String(), want)
		}
	}
}

func TestASubagentsWorkIsIndentedAndIsNoAnswer(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	var answer, work strings.Builder
	p := printerTo(&answer, &work, true)
	for _, data := range []event.Data{
		event.ToolStarted{ID: "a", Name: "Agent", Input: []byte("{}")},
		event.ToolStarted{ID: "e", ParentID: "a", Kind: event.Edit, Input: []byte(`{"path":"f"}`), Diff: "diff --git a/f b/f\nindex 1..2\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-x\n+y\n"},
		event.ToolFinished{ID: "e", Output: "Wrote f"},
		event.SubagentText{ParentID: "a", Text: "Done."},
		event.ToolFinished{ID: "a", Output: "Back.\n"},
		event.TextDelta{ID: "t", Text: "Hello"},
	} {
		if err := p.show(event.Event{Data: data}); err != nil {
			t.Fatal(err)
		}
	}
	if want := "Agent {}\n│ edit f\n│ --- a/f\n│ +++ b/f\n│ @@ -1 +1 @@\n│ -x\n│ +y\n│ Done.\nBack.\n"; work.String() != want || answer.String() != "Hello" {
		t.Errorf("got the answer %q, and the work:\n%s", &answer, &work)
	}
}
