// Package schema checks JSON against a JSON Schema that a client has given.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Schema is ready to check values. It is safe for concurrent use.
type Schema struct {
	resolved *jsonschema.Resolved
	root     object
}

// Compile reads a schema of draft 7 or 2020-12. It fetches nothing, so a $ref
// must point within the schema. A pattern that is not RE2 is not enforced, nor is
// a multipleOf that is a fraction.
func Compile(text []byte) (Schema, error) {
	var root object
	if err := json.Unmarshal(text, &root); err != nil {
		return Schema{}, errors.New("it is not a JSON object")
	}
	if draft, _ := root["$schema"].(string); strings.Contains(draft, "draft-0") {
		root["$schema"] = "http://json-schema.org/draft-07/schema#"
	} else {
		delete(root, "$schema")
	}
	p := preparer{root: root, entered: make(map[string]bool)}
	if err := p.prepare(root); err != nil {
		return Schema{}, err
	}
	var s jsonschema.Schema
	text, _ = json.Marshal(root)
	if err := json.Unmarshal(text, &s); err != nil {
		return Schema{}, err
	}
	resolved, err := s.Resolve(nil)
	return Schema{resolved, root}, err
}

// noise is how the validator words each step down the schema.
var noise = regexp.MustCompile(`^(validating \S+: )*validating (root: )?`)

// Check reports how a value does not fit.
func (s Schema) Check(text []byte) error {
	var value any
	err := json.Unmarshal(text, &value)
	if b := (budget{preparer{root: s.root}, baseSteps + stepsPerByte*len(text)}); err == nil && !b.covers(s.root, value) {
		err = errors.New("the schema takes too many steps to check it")
	}
	if err == nil {
		err = s.resolved.Validate(value)
	}
	if err != nil {
		return fmt.Errorf("%.500s", noise.ReplaceAllString(err.Error(), ""))
	}
	return nil
}

type object = map[string]any

// The keywords that hold a schema or a list of them, and those that hold schemas by name.
// "in place" ones apply to the same value as their parent.
var (
	inPlace      = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
	namedInPlace = []string{"dependentSchemas", "dependencies"}
	below        = []string{"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "unevaluatedProperties", "propertyNames"}
	namedBelow   = []string{"properties", "patternProperties", "$defs", "definitions"}
)

func children(s object, keywords, named []string) (list []object) {
	var values []any
	for _, key := range keywords {
		items, _ := s[key].([]any)
		values = append(append(values, s[key]), items...)
	}
	for _, key := range named {
		byName, _ := s[key].(object)
		for _, value := range byName {
			values = append(values, value)
		}
	}
	for _, value := range values {
		if child, ok := value.(object); ok {
			list = append(list, child)
		}
	}
	return list
}

// A preparer takes out of a schema what the validator would refuse or misjudge, and
// refuses what would overflow its stack.
type preparer struct {
	root    object
	entered map[string]bool // by $ref: true while it is being followed
}

func (p preparer) prepare(s object) error {
	delete(s, "$id")
	types, _ := s["type"].([]any)
	for _, each := range append(types, s["type"]) {
		if name, ok := each.(string); ok && !slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean", "null"}, name) {
			return fmt.Errorf("there is no type %.40q", name)
		}
	}
	if pattern, ok := s["pattern"].(string); ok {
		if _, err := regexp.Compile(pattern); err != nil { // Zod's for an email address has a lookahead.
			delete(s, "pattern")
		}
	}
	if step, ok := s["multipleOf"].(float64); ok && step != math.Trunc(step) {
		delete(s, "multipleOf") // The validator divides floats, and so finds 0.07 no multiple of 0.01.
	}
	if err := p.follow(s); err != nil {
		return err
	}
	for _, child := range append(children(s, inPlace, namedInPlace), children(s, below, namedBelow)...) {
		if err := p.prepare(child); err != nil {
			return err
		}
	}
	return nil
}

// follow visits all that s applies to one and the same value.
func (p preparer) follow(s object) error {
	if s["$dynamicRef"] != nil {
		return errors.New("$dynamicRef is not supported")
	}
	if ref, ok := s["$ref"].(string); ok {
		switch open, seen := p.entered[ref]; {
		case ref != "#" && !strings.HasPrefix(ref, "#/"):
			return fmt.Errorf(`the $ref %.80q must point within the schema, as "#/$defs/name" does`, ref)
		case open:
			return fmt.Errorf("the $ref %.80q leads back to itself", ref)
		case !seen:
			p.entered[ref] = true
			if err := p.follow(p.lookUp(ref)); err != nil {
				return err
			}
			p.entered[ref] = false
		}
	}
	for _, child := range children(s, inPlace, namedInPlace) {
		if err := p.follow(child); err != nil {
			return err
		}
	}
	return nil
}

// lookUp returns the schema at a JSON pointer, or nil.
func (p preparer) lookUp(ref string) object {
	ref, _ = url.PathUnescape(ref)
	var at any = p.root
	for _, name := range strings.Split(ref, "/")[1:] {
		list, _ := at.([]any)
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(list) {
			at = list[i]
		} else {
			byName, _ := at.(object)
			at = byName[strings.NewReplacer("~1", "/", "~0", "~").Replace(name)]
		}
	}
	s, _ := at.(object)
	return s
}
