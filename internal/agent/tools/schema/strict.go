package schema

import (
	"encoding/json"
	"slices"
)

// What OpenAI's strict mode takes, by the narrowest of the limits that it has published.
const (
	strictDepth      = 5
	strictProperties = 5000
	strictEnumValues = 250
	strictSize       = 120_000
)

// strictKeywords leave out the constraints, which only some models take.
var strictKeywords = []string{"type", "properties", "required", "additionalProperties", "items", "enum", "title", "description"}

// Strict returns a valid schema in the form for OpenAI's strict mode, or nil if that mode might refuse it.
func Strict(text []byte) json.RawMessage {
	d, err := parse(text)
	if err != nil || d.root.text("type") != "object" || d.defs.len() > 0 || len(text) > strictSize {
		return nil
	}
	var properties, enumValues int
	var fits func(s *node, depth int) bool
	fits = func(s *node, depth int) bool {
		for key := range s.all() {
			if !slices.Contains(strictKeywords, key) {
				return false
			}
		}
		is := func(kind string) bool { return s.text("type") == kind || slices.Contains(s.list("type"), any(kind)) }
		own := s.child("properties")
		properties, enumValues = properties+own.len(), enumValues+len(s.list("enum"))
		switch {
		case !s.has("type"), s.has("enum") && (is("object") || is("array")), is("object") && is("array"):
			return false
		case is("array"):
			return depth < strictDepth && own == nil && fits(s.child("items"), depth+1)
		case !is("object"):
			return own == nil && !s.has("items")
		}
		for name := range own.all() {
			if !slices.Contains(s.list("required"), any(name)) || !fits(own.child(name), depth+1) {
				return false
			}
		}
		return depth < strictDepth && own.len() > 0 && own.len() == len(s.list("required")) && s.get("additionalProperties") == false
	}
	if !fits(d.root, 0) || properties > strictProperties || enumValues > strictEnumValues {
		return nil
	}
	return d.encode()
}
