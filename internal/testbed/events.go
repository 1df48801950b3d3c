package testbed

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/event"
)

// Events are what a turn produced.
type Events []event.Data

// Of returns the events of one type.
func Of[T event.Data](events Events) (list []T) {
	for _, data := range events {
		if d, ok := data.(T); ok {
			list = append(list, d)
		}
	}
	return list
}

// Only returns the one event of a type.
func Only[T event.Data](t testing.TB, events Events) T {
	t.Helper()
	list := Of[T](events)
	if len(list) != 1 {
		t.Fatalf("got %d events of type %T, want one: %+.300v", len(list), *new(T), events)
	}
	return list[0]
}

// Text returns the answer, without the blocks that were retracted.
func (events Events) Text() string {
	retracted := Of[event.BlockRetracted](events)
	var text strings.Builder
	for _, d := range Of[event.TextDelta](events) {
		if !slices.Contains(retracted, event.BlockRetracted{ID: d.ID}) {
			text.WriteString(d.Text)
		}
	}
	return text.String()
}

// Greeting is the scripted model's reply to TEXT.
const Greeting = "Hello from the scripted model."

// Equal reports a difference, and lets the test go on.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.3000s", what, diff)
	}
}

// Contains reports each part that got lacks, and lets the test go on.
func Contains(t testing.TB, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%.3000s", what, part, got)
		}
	}
}
