package schema

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// Quirks selects the workarounds for one CLI and its provider that would make the schema worse for the others.
type Quirks struct {
	// DropsTuples is for Codex, which keeps only "items", and takes an array with none for one of strings.
	DropsTuples bool
	// RefusesLoops is for Google, which takes a recursive $ref only below an
	// optional property or an array that may be empty.
	RefusesLoops bool
	// Validates is for Gemini CLI, which checks arguments by rules of its own.
	Validates bool
}

// uncheckedDraft names draft 2020-12, but Gemini CLI knows it only without the "#", and passes on
// the arguments for a draft that it does not know. Otherwise it would enforce "format",
// find 0.07 no multiple of 0.01, and refuse a property under its own name.
const uncheckedDraft = "https://json-schema.org/draft/2020-12/schema#"

// An Offer describes a tool's arguments to a model.
type Offer struct {
	// Schema is a plain object's, in draft 2020-12. It may allow more than the app's own.
	Schema json.RawMessage
	// Note, if there is one, says what Schema cannot, and belongs in the tool's description.
	Note string
}

// Offer returns the schema in a form that a CLI with these quirks and its provider take.
func (in Input) Offer(q Quirks) Offer {
	d, _ := parse(in.text) // A copy to change, with what Compile leaves out.
	for _, s := range d.schemas() {
		expandShorthand(s)
	}
	for _, s := range slices.Backward(d.schemas()) {
		d.declareRequired(s)
	}
	note := d.flatten(in.aliases)
	d.applyAliases(in.aliases)
	if q.DropsTuples {
		for _, s := range slices.Backward(d.schemas()) {
			d.widenTuple(s)
		}
	}
	if q.RefusesLoops {
		d.breakCycles()
	}
	if q.Validates {
		d.root.set("$schema", uncheckedDraft)
	}
	d.dropUnusedDefs()
	return Offer{d.encode(), note}
}

// expandShorthand writes out what s implies, for clients that reject or misread the short form: an MCP client
// refuses every tool for one property that is true, and Codex takes that for a string.
func expandShorthand(s *node) {
	replaceChildren(s, []string{"properties", "prefixItems", "allOf", "anyOf", "oneOf"}, func(child any) any { return asNode(child) })
	isArray := s.text("type") == "array" || slices.Contains(s.list("type"), any("array"))
	if s.get("items") == true || isArray && !s.has("items") && !s.has("unevaluatedItems") {
		s.set("items", newNode())
	}
	s.delete("x-mcp-header") // The MCP server refuses a misplaced one, and stdio has no use for it.
}

// declareRequired gives each required name a property, as Google insists. Zod leaves them out of a record.
func (d *document) declareRequired(s *node) {
	for _, value := range s.list("required") {
		name, _ := value.(string)
		if s.child("properties").has(name) {
			continue
		}
		property := newNode()
		if rest := s.child("additionalProperties"); rest != nil && !s.has("patternProperties") {
			property = d.share(rest)
		}
		s.ensure("properties").set(name, property)
	}
}

// widenTuple makes "items" allow each item of a tuple, and says their order in words.
func (d *document) widenTuple(s *node) {
	var kinds []any
	var order []string
	for _, item := range children(s, []string{"prefixItems"}) {
		kind := cmp.Or(item.text("type"), d.target(item).text("type"), "value")
		if about := item.text("description"); about != "" {
			kind += " (" + about + ")"
		}
		kinds, order = append(kinds, d.share(item)), append(order, kind)
	}
	if kinds == nil {
		if s.get("items") == false {
			s.set("items", newNode()).set("maxItems", json.Number("0"))
		}
		return
	}
	if s.get("items") == false || s.has("maxItems") && number(s.get("maxItems")) <= float64(len(kinds)) {
		if !s.has("maxItems") {
			s.set("maxItems", json.Number(strconv.Itoa(len(kinds))))
		}
	} else {
		kinds, order = append(kinds, cmp.Or(s.child("items"), newNode())), append(order, "and any more")
	}
	describe(s.set("items", anyOf(kinds)), "Its items, in order: "+strings.Join(order, ", ")+".")
}

// anyOf returns a schema that allows what any of these does.
func anyOf(schemas []any) *node {
	if schemas = unique(schemas); len(schemas) == 1 {
		return asNode(schemas[0])
	}
	return newNode().set("anyOf", schemas)
}

// maxCopy is the size up to which a schema that is needed twice is copied. Copies within copies would grow without bound.
const maxCopy = 200

// share returns a schema that means the same as s, for use in a second place. It may move s to $defs.
func (d *document) share(s *node) *node {
	if len(encode(s)) > maxCopy {
		moved := *s
		*s = *newNode().set("$ref", d.define("shared", &moved))
	}
	return s.clone()
}

// breakCycles replaces each $ref that closes a loop of required parts by a description.
func (d *document) breakCycles() {
	unavoidable := slices.DeleteFunc(slices.Clone(everywhere), func(key string) bool { return key == "properties" || key == "items" })
	open := make(map[*node]bool) // true while it is being visited
	var visit func(*node)
	visit = func(s *node) {
		if _, seen := open[s]; seen || s == nil {
			return
		}
		open[s] = true
		if target := d.target(s); open[target] {
			s.delete("$ref")
			if target.has("type") && !s.has("type") {
				s.set("type", target.get("type"))
				expandShorthand(s)
			}
			describe(s, "Recursive: it has the same form as the value that holds it.")
		}
		visit(d.target(s))
		for _, child := range children(s, unavoidable) {
			visit(child)
		}
		for _, value := range s.list("required") {
			name, _ := value.(string)
			visit(s.child("properties").child(name))
		}
		if number(s.get("minItems")) > 0 {
			visit(s.child("items"))
		}
		open[s] = false
	}
	visit(d.root)
	for _, def := range nodes(d.defs) {
		visit(def)
	}
}

func (d *document) dropUnusedDefs() {
	used := make(map[*node]bool)
	for _, s := range d.schemas() {
		used[s] = true
	}
	d.defs.deleteFunc(func(name string) bool { return !used[d.defs.child(name)] })
}
