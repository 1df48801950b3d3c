package schema

import (
	"maps"
	"slices"
)

// The steps that a check may take: some for any value, and some for each of its bytes.
const (
	baseSteps    = 100_000
	stepsPerByte = 10
)

// A budget bounds the validator, which has no limit of its own and cannot be
// stopped. A few $refs that each name the next twice would keep it busy for years.
type budget struct {
	preparer
	steps int
}

// covers takes a step for each schema that could be applied to value, or to a part of it.
func (b *budget) covers(s object, value any) bool {
	if b.steps--; b.steps < 0 {
		return false
	}
	all := func(schemas []object, values ...any) bool {
		for _, child := range schemas {
			if slices.ContainsFunc(values, func(v any) bool { return !b.covers(child, v) }) {
				return false
			}
		}
		return true
	}
	same := children(s, inPlace, namedInPlace)
	if ref, ok := s["$ref"].(string); ok {
		same = append(same, b.lookUp(ref))
	}
	parts, _ := value.([]any)
	if fields, ok := value.(object); ok {
		parts = slices.Collect(maps.Values(fields))
		properties, _ := s["properties"].(object)
		for name, field := range fields {
			if child, ok := properties[name].(object); ok && !b.covers(child, field) {
				return false
			}
		}
	}
	return all(same, value) && all(children(s, below, []string{"patternProperties"}), parts...)
}
