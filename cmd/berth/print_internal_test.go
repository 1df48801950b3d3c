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
		p := &printer{stderr: &got, shown: make(map[string]string)}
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
