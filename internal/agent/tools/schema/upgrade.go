package schema

import (
	"encoding/json"
	"slices"
)

// upgrade rewrites the keywords of one schema as draft 2020-12 has them, and removes
// the mistakes that its meta-schema rejects. Claude Code silently drops a tool that has one.
func upgrade(s *node) {
	// With every $ref resolved, these have no effect.
	s.delete("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary")

	if s.list("items") != nil {
		s.delete("prefixItems")
		s.rename(map[string]string{"items": "prefixItems"})
		s.rename(map[string]string{"additionalItems": "items"})
	}
	for name, dependency := range s.child("dependencies").all() {
		if _, ok := dependency.([]any); ok {
			s.ensure("dependentRequired").set(name, dependency)
		} else {
			s.ensure("dependentSchemas").set(name, dependency)
		}
	}
	s.delete("additionalItems", "dependencies")

	for bound, exclusive := range map[string]string{"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"} {
		if on, ok := s.get(exclusive).(bool); ok {
			if s.delete(exclusive); on {
				s.rename(map[string]string{bound: exclusive})
			}
		}
	}

	for _, key := range []string{"type", "required"} {
		if list := s.list(key); list != nil {
			s.set(key, slices.DeleteFunc(unique(list), func(item any) bool { return item == nil }))
		}
	}
	for name := range s.child("dependentRequired").all() {
		if table := s.child("dependentRequired"); table.list(name) != nil {
			table.set(name, unique(table.list(name)))
		}
	}
	s.deleteFunc(func(key string) bool { return isUnset(key, s.get(key)) })
}

// isUnset reports whether a keyword has a value that stands for "not set", such as a nil slice or a limit of -1.
func isUnset(key string, value any) bool {
	switch v := value.(type) {
	case nil:
		return key != "const" && key != "default"
	case []any:
		return len(v) == 0 && slices.Contains([]string{"type", "prefixItems", "allOf", "anyOf", "oneOf"}, key)
	case json.Number:
		n := number(v)
		counts := []string{"minLength", "maxLength", "minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties"}
		return n < 0 && slices.Contains(counts, key) || n <= 0 && key == "multipleOf"
	}
	return false
}
