package schema_test

import (
	"strings"
	"testing"

	"github.com/berth/berth/internal/agent/tools/schema"
)

func TestBudget(t *testing.T) {
	s, err := schema.Compile([]byte(`{"items": {"allOf": [{"$ref": "#"}, {"$ref": "#"}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	for depth, affordable := range map[int]bool{5: true, 60: false} {
		if err := s.Check([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))); (err == nil) != affordable {
			t.Errorf("at a depth of %d: %v", depth, err)
		}
	}
}
