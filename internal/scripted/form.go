package scripted

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
)

const browserServer = "browser_tool_relay"

var (
	nextButton = regexp.MustCompile(`(?i)^(next|continue)\b`)
	// appliedCount is at the start of a report, which is all that Gemini CLI keeps of an old output.
	appliedCount = regexp.MustCompile(`[{,]\s*"applied":\s*(\d+)`)
)

// A field is what the model reads of a page's.
type field struct {
	FieldID, Kind, Widget, Label, Name, Group string
	CurrentValue                              any
	Guarded                                   bool
}

// A snapshot is a page's fields, or a part of them.
type snapshot struct {
	Fields     []field
	NextOffset int `json:"next_offset"`
}

type report struct {
	Applied             int
	Warnings, NewFields []string
}

func browserCall(tool string, arguments object) reply {
	return reply{call: &call{server: browserServer, tool: tool, arguments: json.RawMessage(marshal(arguments))}}
}

// form reads the page, fills the fields that values names by label or name, and reports. It goes on to the next part of
// a long snapshot, and while values are left, to a wizard's next step. It knows an id only from the snapshots that it was sent.
func form(values map[string]any, outputs []string) reply {
	if len(outputs) == 0 {
		return browserCall("getFormSnapshot", object{})
	}
	last, earlier := outputs[len(outputs)-1], outputs[:len(outputs)-1]
	var (
		page snapshot
		done report
	)
	if len(earlier) == 0 || !findJSON(last, "applied", &done) {
		if !findJSON(last, "fields", &page) {
			verb := "read the page"
			if len(earlier) > 0 && !appliedCount.MatchString(earlier[len(earlier)-1]) {
				verb = "fill the form"
			}
			return speak("I could not " + verb + ": " + last)
		}
		if actions, _ := plan(page, values, earlier); len(actions) > 0 || page.NextOffset == 0 {
			return browserCall("executeFormActions", object{"actions": actions})
		}
		return browserCall("getFormSnapshot", object{"offset": page.NextOffset})
	}

	findJSON(earlier[len(earlier)-1], "fields", &page)
	_, next := plan(page, values, earlier[:len(earlier)-1])
	switch {
	case page.NextOffset > 0:
		return browserCall("getFormSnapshot", object{"offset": page.NextOffset})
	case next != "" && len(done.NewFields) > 0:
		return browserCall("getFormSnapshot", object{})
	case next != "" && !strings.Contains(strings.Join(done.Warnings, ""), "("+next+")"):
		done.Applied-- // The click is no field.
	}
	return speak(strings.Join(append([]string{fmt.Sprintf("I filled %d fields.", filledIn(earlier)+done.Applied)}, done.Warnings...), " "))
}

// filledIn counts the fields that earlier reports have applied, without their clicks on Next.
func filledIn(outputs []string) (count int) {
	for _, output := range outputs {
		if match := appliedCount.FindStringSubmatch(output); match != nil {
			applied, _ := strconv.Atoi(match[1])
			if count += applied; strings.Contains(output, "newFields") {
				count--
			}
		}
	}
	return count
}

// plan returns the actions for the fields that values names. If a value is for no field of this or an earlier output,
// they end with a click on the button to the next step, whose id it returns too.
func plan(page snapshot, values map[string]any, earlier []string) (actions []object, next string) {
	wanted := make(map[string]any)
	for name, value := range values {
		wanted[strings.ToLower(name)] = value
	}
	actions = []object{}
	for _, f := range page.Fields {
		for _, name := range []string{f.Label, f.Name, f.Group} {
			if value, ok := wanted[strings.ToLower(name)]; ok {
				delete(wanted, strings.ToLower(name)) // Each radio of a group is a field.
				actions = append(actions, f.actions(value)...)
				break
			}
		}
	}
	seen := strings.ToLower(strings.Join(earlier, ""))
	maps.DeleteFunc(wanted, func(name string, _ any) bool { return strings.Contains(seen, ":"+marshal(name)) })
	for _, f := range page.Fields {
		if len(wanted) > 0 && page.NextOffset == 0 && f.Widget == "button" && !f.Guarded && nextButton.MatchString(f.Label) {
			return append(actions, object{"action": "click", "fieldId": f.FieldID}), f.FieldID
		}
	}
	return actions, ""
}

// actions returns what gives the field a value.
func (f field) actions(value any) []object {
	text, isText := value.(string)
	if !isText {
		text = marshal(value)
	}
	switch _, toggle := value.(bool); {
	case toggle && value == f.CurrentValue:
		return nil
	case toggle:
		return []object{{"action": "click", "fieldId": f.FieldID}}
	case f.Kind == "select" || f.Kind == "radio":
		return []object{{"action": "select", "fieldId": f.FieldID, "value": text}}
	}
	return []object{{"action": "fill", "fieldId": f.FieldID, "value": text}}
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
