package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// combinators are the keywords that build a schema of others. Anthropic and OpenAI refuse them at the top.
var combinators = []string{"allOf", "anyOf", "oneOf"}

// maxNote bounds the note on a union's alternatives.
const maxNote = 2000

// A flattener reads a root that is made of parts.
type flattener struct {
	*budget
	aliases map[string]string
	known   map[*node]*node // the results of required
}

// flatten makes the root one object with the properties of all its parts. It returns
// a note that says which of them go together, if the root was a union.
func (d *document) flatten(aliases map[string]string) (note string) {
	root := d.root
	if parts := d.follow(combinators, root); len(parts) > 1 {
		f := flattener{newBudget(d, nil), aliases, make(map[*node]*node)}
		note = f.alternatives()
		names := []any{}
		for name := range f.required(root).all() {
			names = append(names, name)
		}
		root.set("properties", mergeProperties(parts)).set("required", names)
		if target := d.target(root); target.get("additionalProperties") == false && len(parts) == 2 {
			root.set("additionalProperties", false)
		}
	}
	root.delete(append([]string{"$ref", "not", "enum", "const"}, combinators...)...)
	root.set("type", "object")
	return note
}

// mergeProperties returns the properties of all the schemas. Where they define one differently, any of the definitions is allowed.
func mergeProperties(schemas []*node) *node {
	merged := newNode()
	for _, s := range schemas {
		for name, property := range s.child("properties").all() {
			merged.set(name, append(merged.list(name), asNode(property).clone()))
		}
	}
	for name := range merged.all() {
		// A branch that only requires a property, or forbids it, says nothing of its form.
		forms := slices.DeleteFunc(slices.Clone(merged.list(name)), func(form any) bool {
			text := string(encode(form))
			return text == `{}` || text == `{"not":{}}`
		})
		if len(forms) == 0 {
			forms = merged.list(name)
		}
		merged.set(name, anyOf(forms))
	}
	return merged
}

// required returns, as keys, the properties that every value of s has: fewer, once the budget is spent.
func (f flattener) required(s *node) *node {
	if s == nil || f.known[s] != nil {
		return f.known[s]
	}
	names := newNode()
	for _, value := range s.list("required") {
		name, _ := value.(string)
		names.set(name, true)
	}
	addCommon := func(branches ...*node) {
		if len(branches) == 0 || !f.spend(len(branches)*f.required(branches[0]).len()) {
			return
		}
		for name := range f.required(branches[0]).all() {
			if !slices.ContainsFunc(branches, func(b *node) bool { return !f.required(b).has(name) }) {
				names.set(name, true)
			}
		}
	}
	for _, part := range append(children(s, []string{"allOf"}), f.doc.target(s)) {
		addCommon(part)
	}
	addCommon(children(s, []string{"anyOf"})...)
	addCommon(children(s, []string{"oneOf"})...)
	f.known[s] = names
	return names
}

// alternatives lists the branches of each union that the root is made of.
func (f flattener) alternatives() string {
	var note strings.Builder
	for _, s := range f.doc.follow(combinators, f.doc.root) {
		for _, union := range [][2]string{{"anyOf", "at least"}, {"oneOf", "exactly"}} {
			for i, branch := range children(s, union[:1]) {
				if note.Len() > maxNote {
					return note.String() + "…"
				}
				if i == 0 {
					fmt.Fprintf(&note, "The arguments must fit %s one of these, where ? marks an optional property:\n", union[1])
				}
				fmt.Fprintf(&note, "- %s\n", f.outline(branch))
			}
		}
	}
	return strings.TrimSpace(note.String())
}

// outline describes an object in one line, such as {kind: "circle", radius, colour?}.
func (f flattener) outline(s *node) string {
	var fields []string
	properties := mergeProperties(f.doc.follow(combinators, s))
	for name := range properties.all() {
		field, property := cmp.Or(f.aliases[name], name), properties.child(name)
		if !f.required(s).has(name) {
			field += "?"
		}
		if choices := property.list("enum"); len(choices) == 1 {
			field += ": " + string(encode(choices[0]))
		} else if property.has("const") {
			field += ": " + string(encode(property.get("const")))
		}
		fields = append(fields, field)
	}
	return strings.TrimSpace("{" + strings.Join(fields, ", ") + "} " + cmp.Or(s.text("description"), f.doc.target(s).text("description")))
}
