package schema

import (
	"regexp"
	"slices"
)

// A renamer swaps the keys of a value for their aliases, or back. It does so only
// where the schema declares them, so the keys of a free-form map stay as they are.
type renamer struct {
	*budget
	aliases  map[string]string
	own      map[string]string // the inverse of aliases
	declares map[*node]map[string]bool
	patterns map[string]*regexp.Regexp
}

func newRenamer(b *budget, aliases map[string]string) *renamer {
	r := &renamer{budget: b, aliases: aliases, own: make(map[string]string), declares: make(map[*node]map[string]bool), patterns: make(map[string]*regexp.Regexp)}
	for name, alias := range aliases {
		r.own[alias] = name
	}
	for _, s := range b.doc.schemas() {
		r.declares[s] = make(map[string]bool)
		for _, name := range declared(s) {
			r.declares[s][name] = true
		}
		for pattern := range s.child("patternProperties").all() {
			r.patterns[pattern], _ = regexp.Compile(pattern) // Compile has accepted it.
		}
	}
	return r
}

// toAliases and toOwnNames change a value of the schema s. They stop when the budget is spent.
func (r *renamer) toAliases(value any, s *node)  { r.walk(value, []*node{s}, r.aliases) }
func (r *renamer) toOwnNames(value any, s *node) { r.walk(value, []*node{s}, r.own) }

// walk makes changes in a value to which any of these schemas may apply.
func (r *renamer) walk(value any, schemas []*node, changes map[string]string) {
	object, _ := value.(*node)
	list, _ := value.([]any)
	if object == nil && list == nil || r.steps < 0 {
		return
	}
	schemas = r.doc.follow(inPlace, schemas...)
	if !r.spend(len(schemas) * (1 + len(list) + object.len())) {
		return
	}
	for i, item := range list {
		r.walk(item, itemSchemas(schemas, i), changes)
	}
	here := make(map[string]string)
	for key, field := range object.all() {
		name := key
		if own, ok := r.own[key]; ok && r.isDeclared(own, schemas) {
			name = own
		}
		if to, ok := changes[key]; ok && r.isDeclared(name, schemas) {
			here[key] = to
		}
		r.walk(field, r.fieldSchemas(schemas, name), changes)
	}
	object.rename(here)
}

func (r *renamer) isDeclared(name string, schemas []*node) bool {
	return slices.ContainsFunc(schemas, func(s *node) bool { return r.declares[s][name] })
}

// itemSchemas returns the schemas that may apply to an array's item.
func itemSchemas(schemas []*node, i int) (found []*node) {
	for _, s := range schemas {
		if tuple := s.list("prefixItems"); i < len(tuple) {
			found = append(found, asNode(tuple[i]))
		} else {
			found = append(found, s.child("items"), s.child("unevaluatedItems"))
		}
		found = append(found, s.child("contains"))
	}
	return found
}

// fieldSchemas returns the schemas that may apply to an object's property.
func (r *renamer) fieldSchemas(schemas []*node, name string) (found []*node) {
	for _, s := range schemas {
		before := len(found)
		if properties := s.child("properties"); properties.has(name) {
			found = append(found, properties.child(name))
		}
		for pattern, child := range s.child("patternProperties").all() {
			if r.spend(1) && r.patterns[pattern].MatchString(name) {
				found = append(found, asNode(child))
			}
		}
		if len(found) == before {
			found = append(found, s.child("additionalProperties"), s.child("unevaluatedProperties"))
		}
	}
	return found
}
