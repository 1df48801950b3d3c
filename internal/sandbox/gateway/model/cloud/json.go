package cloud

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// members are the changes to an object: the JSON of each member's new value, or "" to remove it.
type members map[string]string

// applyTo returns an object with the changes, and with no other copy of their names. The rest keeps its text and its order.
func (m members) applyTo(object gjson.Result) string {
	var out strings.Builder
	out.Grow(len(object.Raw) + 512)
	out.WriteByte('{')
	add := func(name, value string) {
		if out.Len() > 1 {
			out.WriteByte(',')
		}
		out.WriteString(name + ":")
		out.WriteString(value)
	}
	for name, value := range object.ForEach {
		if _, changed := m[name.Str]; !changed && name.Type == gjson.String {
			add(name.Raw, value.Raw)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if m[name] != "" {
			add(quote(name), m[name])
		}
	}
	out.WriteByte('}')
	return out.String()
}

// list returns the JSON of a list, given that of its items.
func list(items []string) string { return "[" + strings.Join(items, ",") + "]" }

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}
