package drivertest

import (
	"encoding/json"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	tb "github.com/berth/berth/internal/testbed"
)

// A schema that a CLI passes on holds for one prompt, and is one that its provider takes.
func checkOutputSchema(t *testing.T, s *subject) {
	const properties = `"type":"object","properties":{"a":{"type":"string","description":"schema_mark"}}`
	for i, step := range []struct {
		schema string
		passed bool
	}{
		{`{` + properties + `,"required":["a"],"additionalProperties":false}`, s.StrictOutput},
		{``, false},
		{`{` + properties + `}`, false},
	} {
		s.renewPermit()
		mark := tb.Marker()
		_, err := s.session.Turn(t.Context(), driver.Prompt{Message: "TEXT " + mark, OutputSchema: json.RawMessage(step.schema)}, func(event.Data) {})
		tb.Check(t, err)
		if passed := s.model.Last(mark).Has("schema_mark"); passed != step.passed {
			t.Errorf("prompt %d: the provider got the schema: %t", i+1, passed)
		}
	}
}
