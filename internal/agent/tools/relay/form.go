package relay

import (
	"encoding/json"
	"sync"

	"github.com/berth/berth/internal/agent/tools/schema"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
)

// The shapes of the browser tool, as JSON Schemas. Other keys pass, so a page can tell the model more.
const (
	fieldsSchema = `{"type": "array", "items": {
		"type": "object", "required": ["fieldId", "selector", "kind", "label", "required", "currentValue"],
		"properties": {
			"fieldId": {"type": "string", "minLength": 1}, "selector": {"type": "string", "minLength": 1},
			"kind": {"type": "string", "enum": ["text", "textarea", "select", "checkbox", "radio"]},
			"label": {"type": "string", "minLength": 1}, "required": {"type": "boolean"},
			"currentValue": {"anyOf": [{"type": "string"}, {"type": "boolean"}]},
			"name": {"type": "string"}, "placeholder": {"type": "string"}, "options": {"type": "array", "items": {"type": "string"}}}}}`

	// ExecuteSchema describes the input of executeFormActions.
	ExecuteSchema = `{"type": "object", "required": ["actions"], "properties": {
		"actions": {"type": "array", "items": {
			"type": "object", "required": ["action", "fieldId"],
			"properties": {
				"action": {"type": "string", "enum": ["fill", "select", "click"]},
				"fieldId": {"type": "string", "minLength": 1, "description": "As getFormSnapshot gave it."},
				"value": {"type": "string", "description": "The text, option, number, date or path. A click has none."}}}},
		"fields": ` + fieldsSchema + `}}`

	reportSchema = `{"type": "object", "required": ["applied", "skipped", "warnings"], "properties": {
		"applied": {"type": "integer", "minimum": 0}, "skipped": {"type": "integer", "minimum": 0},
		"warnings": {"type": "array", "items": {"type": "string"}}}}`
)

var (
	checkFields  = checker(fieldsSchema)
	checkExecute = checker(ExecuteSchema)
	checkReport  = checker(reportSchema)
)

// checker compiles a schema when it is first needed: every process of a sandbox runs this package's init.
func checker(text string) func([]byte) error {
	compiled := sync.OnceValues(func() (schema.Schema, error) { return schema.Compile([]byte(text)) })
	return func(value []byte) error {
		s, err := compiled()
		if err != nil {
			return err
		}
		return s.Check(value)
	}
}

// An Action is one step of executeFormActions.
type Action struct {
	Action  string  `json:"action"`
	FieldID string  `json:"fieldId"`
	Value   *string `json:"value,omitempty"`
}

// checkActions checks the input of executeFormActions.
func checkActions(input []byte) error {
	var parsed struct{ Actions []Action }
	if err := checkExecute(input); err != nil {
		return fault.BadRequest("The actions are not valid: %v.", err)
	}
	_ = safejson.Unmarshal(input, &parsed) // It fits the schema.
	for i, a := range parsed.Actions {
		// The schema leaves this out, since not every provider takes a union of objects.
		if a.Action != "click" && a.Value == nil {
			return fault.BadRequest("Action %d is a %s, and needs a value.", i+1, a.Action)
		}
	}
	return nil
}

// accepting returns a [call.Question]'s Accept function for an output that is either {key: value} or the bare value.
func accepting(key string, check func([]byte) error) func(json.RawMessage) (json.RawMessage, error) {
	return func(output json.RawMessage) (json.RawMessage, error) {
		var wrapped map[string]json.RawMessage
		if safejson.Unmarshal(output, &wrapped) == nil && wrapped[key] != nil {
			output = wrapped[key]
		}
		if err := check(output); err != nil {
			return nil, fault.BadRequest("The output's %s is not valid: %v.", key, err)
		}
		return encode(map[string]json.RawMessage{key: output}), nil
	}
}
