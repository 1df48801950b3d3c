package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// An Input is the schema of a tool's arguments. A model is shown [Input.Offer],
// and its arguments come back through [Input.Accept]. It is safe for concurrent use.
type Input struct {
	text    []byte
	schema  Schema
	aliases map[string]string
}

// CompileInput is [Compile] for a schema that describes an object.
func CompileInput(text []byte) (Input, error) {
	s, err := Compile(text)
	if err != nil {
		return Input{}, err
	}
	parts := []*node{decodeObject(text)}
	if !parts[0].has("type") {
		parts = s.doc.follow(combinators, s.doc.root)
	}
	if !slices.ContainsFunc(parts, func(s *node) bool { return s.text("type") == "object" }) {
		return Input{}, errors.New(`it must have "type": "object", or be a union of such schemas`)
	}
	return Input{text, s, s.doc.aliases()}, nil
}

// Accept returns a model's arguments as the app's own schema has them, or else
// an error that names properties as the model knows them. The arguments may have aliases or the
// properties' own names. Their order and the digits of their numbers are kept.
func (in Input) Accept(arguments json.RawMessage) (json.RawMessage, error) {
	value := decodeObject(arguments)
	if value == nil {
		return nil, errors.New("it is not a JSON object")
	}
	if alias, own := in.aliases[schedulingKey]; !own || value.has(alias) {
		value.delete(schedulingKey)
	}
	_, ambiguous := value.get(schedulingKey).(bool)
	if len(in.aliases) > 0 {
		r := newRenamer(newBudget(in.schema.doc, arguments), in.aliases)
		if r.toOwnNames(value, in.schema.doc.root); r.steps < 0 {
			return nil, errTooManySteps
		}
	}
	arguments = encode(value)
	message := in.schema.validate(arguments)
	if message != "" && ambiguous { // The key was then meant for Gemini CLI, not for the tool.
		value.delete(schedulingKey)
		if without := encode(value); in.schema.validate(without) == "" {
			return without, nil
		}
	}
	if message != "" {
		return nil, fmt.Errorf("%.500s", in.withAliases(message))
	}
	return arguments, nil
}

// withAliases puts the aliases in a validation error, which has names in quotes and in JSON pointers.
func (in Input) withAliases(message string) string {
	var pairs []string
	for name, alias := range in.aliases {
		pairs = append(pairs, strconv.Quote(name), strconv.Quote(alias))
		for _, end := range []string{"/", ": "} {
			pairs = append(pairs, "properties/"+pointerEscaper.Replace(name)+end, "properties/"+alias+end)
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
