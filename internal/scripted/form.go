package scripted

import (
	"encoding/json"
	"fmt"
	"strings"
)

const browserServer = "browser_tool_relay"

// A field is what the model reads of a page's.
type field struct {
	FieldID, Kind, Label, Name, Group string
	CurrentValue                      any
}

// form reads the page, fills the fields that values names by label or name, and
// reports. It knows an id only from the snapshot that it was sent.
func form(values map[string]any, outputs []string) reply {
	switch len(outputs) {
	case 0:
		return reply{call: &call{server: browserServer, tool: "getFormSnapshot", arguments: json.RawMessage("{}")}}
	case 1:
		var snapshot struct{ Fields []field }
		if !findJSON(outputs[0], "fields", &snapshot) {
			return speak("I could not read the page: " + outputs[0])
		}
		arguments := marshal(object{"actions": plan(snapshot.Fields, values)})
		return reply{call: &call{server: browserServer, tool: "executeFormActions", arguments: json.RawMessage(arguments)}}
	}
	var report struct {
		Applied  int
		Warnings []string
	}
	if !findJSON(outputs[1], "applied", &report) {
		return speak("I could not fill the form: " + outputs[1])
	}
	return speak(strings.Join(append([]string{fmt.Sprintf("I filled %d fields.", report.Applied)}, report.Warnings...), " "))
}

func plan(fields []field, values map[string]any) []object {
	wanted := make(map[string]any)
	for name, value := range values {
		wanted[strings.ToLower(name)] = value
	}
	actions := []object{}
	for _, f := range fields {
		for _, name := range []string{f.Label, f.Name, f.Group} {
			value, ok := wanted[strings.ToLower(name)]
			if !ok {
				continue
			}
			delete(wanted, strings.ToLower(name)) // Each radio of a group is a field.
			switch _, toggle := value.(bool); {
			case toggle && value == f.CurrentValue:
			case toggle:
				actions = append(actions, object{"action": "click", "fieldId": f.FieldID})
			case f.Kind == "select" || f.Kind == "radio":
				actions = append(actions, object{"action": "select", "fieldId": f.FieldID, "value": fmt.Sprint(value)})
			default:
				actions = append(actions, object{"action": "fill", "fieldId": f.FieldID, "value": fmt.Sprint(value)})
			}
			break
		}
	}
	return actions
}

// findJSON decodes into v the first object in text that has key. Each CLI wraps a tool's output in its own way.
func findJSON(text, key string, v any) bool {
	for i := range len(text) {
		var fields map[string]json.RawMessage
		if text[i] == '{' && json.NewDecoder(strings.NewReader(text[i:])).Decode(&fields) == nil && fields[key] != nil {
			return json.Unmarshal([]byte(marshal(fields)), v) == nil
		}
	}
	return false
}

func speak(text string) reply { return reply{words: strings.SplitAfter(text, " ")} }
