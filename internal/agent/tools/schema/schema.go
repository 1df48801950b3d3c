// Package schema checks JSON against a JSON Schema that a client has given, and
// translates a tool's schema into one that every CLI and provider takes.
package schema

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/berth/berth/internal/base/safejson"
)

// A Schema is ready to check values. It is safe for concurrent use.
type Schema struct {
	resolved *jsonschema.Resolved
	doc      *document
}

// Compile reads a schema of any draft from 4 to 2020-12. It fetches nothing, so a $ref
// must point within the schema. A pattern that is not RE2 is not enforced, nor is
// a multipleOf that is a fraction.
func Compile(text []byte) (Schema, error) {
	doc, err := parse(text)
	if err != nil {
		return Schema{}, err
	}
	p := preparer{doc: doc, visiting: make(map[*node]bool)}
	for _, s := range doc.follow(everywhere, append(nodes(doc.defs), doc.root)...) {
		if err := p.prepare(s); err != nil {
			return Schema{}, err
		}
	}
	var s jsonschema.Schema
	if err := safejson.Unmarshal(doc.encode(), &s); err != nil {
		return Schema{}, err
	}
	resolved, err := s.Resolve(nil)
	return Schema{resolved, doc}, err
}

// errorPrefix matches the validator's "validating PATH: " prefixes, up to the last path.
var errorPrefix = regexp.MustCompile(`^(validating (root|/.*?): )*validating (root: )?`)

// Check validates a value against the schema.
func (s Schema) Check(text []byte) error {
	if message := s.validate(text); message != "" {
		return fmt.Errorf("%.500s", message)
	}
	return nil
}

// validate returns the full text of the validation error, or "" for a valid value.
func (s Schema) validate(text []byte) string {
	var value any
	err := safejson.Unmarshal(text, &value)
	if err == nil && !newBudget(s.doc, text).covers(s.doc.root, value) {
		err = errTooManySteps
	}
	if err == nil {
		err = s.resolved.Validate(value)
	}
	if err != nil {
		return errorPrefix.ReplaceAllString(err.Error(), "")
	}
	return ""
}

// A preparer removes the keywords that the validator would reject or get wrong, and
// rejects the $ref cycles that would overflow its stack.
type preparer struct {
	doc      *document
	visiting map[*node]bool // by a $ref's target: true while it is being followed
}

func (p preparer) prepare(s *node) error {
	for _, each := range append([]any{s.get("type")}, s.list("type")...) {
		if name, ok := each.(string); ok && !slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, name) {
			return fmt.Errorf("there is no type %.40q", name)
		}
	}
	if _, err := regexp.Compile(s.text("pattern")); err != nil { // Zod's for an email address has a lookahead.
		s.delete("pattern")
	}
	if step := number(s.get("multipleOf")); step != math.Trunc(step) {
		s.delete("multipleOf") // The validator divides floats, and so finds 0.07 no multiple of 0.01.
	}
	return p.follow(s)
}

// follow visits every schema that applies to the same value as s.
func (p preparer) follow(s *node) error {
	if s.has("$dynamicRef") {
		return errors.New("$dynamicRef is not supported")
	}
	if ref, ok := s.get("$ref").(string); ok {
		target := p.doc.target(s)
		switch open, seen := p.visiting[target]; {
		case target == nil:
			return fmt.Errorf(`the $ref %.80q must point within the schema, as "#/$defs/name" does, to a part that exists`, ref)
		case open:
			return fmt.Errorf("the $ref %.80q leads back to itself", ref)
		case !seen:
			p.visiting[target] = true
			if err := p.follow(target); err != nil {
				return err
			}
			p.visiting[target] = false
		}
	}
	for _, child := range children(s, inPlace) {
		if err := p.follow(child); err != nil {
			return err
		}
	}
	return nil
}
