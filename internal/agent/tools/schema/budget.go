package schema

import (
	"errors"
	"maps"
	"slices"
)

// The steps that a check may take: some for any value, and some for each of its bytes.
const (
	baseSteps    = 100_000
	stepsPerByte = 10
)

var errTooManySteps = errors.New("the schema takes too many steps to check it")

// A budget bounds the validator, which has no limit of its own and cannot be
// stopped. A few $refs that each name the next twice would keep it busy for years.
type budget struct {
	doc   *document
	steps int
}

func newBudget(doc *document, value []byte) *budget {
	return &budget{doc, baseSteps + stepsPerByte*len(value)}
}

// spend subtracts steps, and reports whether the budget had that many.
func (b *budget) spend(steps int) bool {
	b.steps -= steps
	return b.steps >= 0
}

// covers spends a step for each schema that could apply to value or to a part of it, and reports whether the budget lasted.
func (b *budget) covers(s *node, value any) bool {
	if !b.spend(1) {
		return false
	}
	all := func(schemas []*node, values ...any) bool {
		for _, child := range schemas {
			if slices.ContainsFunc(values, func(v any) bool { return !b.covers(child, v) }) {
				return false
			}
		}
		return true
	}
	same := children(s, inPlace)
	if target := b.doc.target(s); target != nil {
		same = append(same, target)
	}
	parts, _ := value.([]any)
	if fields, ok := value.(map[string]any); ok {
		parts = slices.Collect(maps.Values(fields))
		for name, field := range fields {
			if child := s.child("properties").child(name); child != nil && !b.covers(child, field) {
				return false
			}
		}
	}
	return all(same, value) && all(children(s, onParts), parts...)
}
