package schema

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// The keywords that hold a schema or a list of them, and those that hold schemas by name.
// "inPlace" ones apply to the same value as their parent, and "onParts" ones to its items or properties.
var (
	inPlace    = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"}
	onParts    = []string{"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "patternProperties", "unevaluatedProperties", "propertyNames"}
	everywhere = slices.Concat(inPlace, onParts, []string{"properties", "contentSchema", "$defs", "definitions"})
	byName     = []string{"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)

const defsPrefix = "#/$defs/"

// A document is a schema in draft 2020-12, in which a $ref is "#" or names an
// entry of the root's $defs. So its parts can be moved and renamed freely.
type document struct {
	root  *node
	defs  *node
	names namer // of defs
}

// parse reads a schema of any draft from 4 on. A $ref that leads nowhere is left as it is.
func parse(text []byte) (*document, error) {
	d := &document{root: decodeObject(text), defs: newNode()}
	if d.root == nil {
		return nil, errors.New("it is not a JSON object")
	}
	old := strings.Contains(d.root.text("$schema"), "draft-0")
	schemas, refs := d.gatherDefs()
	for _, s := range schemas {
		s.delete("$defs", "definitions")
		replaceChildren(s, everywhere, func(value any) any {
			if child, _ := value.(*node); refs[child] != "" {
				return describe(newNode().set("$ref", refs[child]), child.text("description"))
			}
			return value
		})
		if old && s.text("$ref") != "" { // Those drafts ignore what stands beside a $ref.
			s.deleteFunc(func(key string) bool {
				return !slices.Contains([]string{"$ref", "title", "description", "default"}, key)
			})
		}
		upgrade(s)
	}
	return d, nil
}

// gatherDefs adds to d.defs each definition and each target of a $ref, and
// points the $refs there. It returns every schema, and the new $ref of each that it added.
func (d *document) gatherDefs() (schemas []*node, refs map[*node]string) {
	refs = map[*node]string{d.root: "#"}
	enter := func(name string, s *node) string {
		if refs[s] == "" {
			refs[s] = d.define(name, s)
		}
		return refs[s]
	}
	schemas = reachable([]*node{d.root}, func(s *node) []*node {
		for _, table := range []string{"$defs", "definitions"} {
			for name, value := range s.child(table).all() {
				if def, ok := value.(*node); ok {
					enter(name, def)
				}
			}
		}
		next := children(s, everywhere)
		if name, target := lookUp(d.root, s.text("$ref")); target != nil {
			s.set("$ref", enter(name, target))
			next = append(next, target)
		}
		return next
	})
	return schemas, refs
}

// define adds a definition under a name like the one given, and returns its $ref.
func (d *document) define(name string, s *node) string {
	name = d.names.unique(name)
	d.defs.set(name, s)
	return defsPrefix + name
}

// target returns the schema that s's $ref names, or nil.
func (d *document) target(s *node) *node {
	ref := s.text("$ref")
	if name, ok := strings.CutPrefix(ref, defsPrefix); ok {
		return d.defs.child(name)
	} else if ref == "#" {
		return d.root
	}
	return nil
}

// follow returns the schemas given, and all that they lead to by $refs and by these keywords.
func (d *document) follow(keywords []string, from ...*node) []*node {
	return reachable(from, func(s *node) []*node { return append(children(s, keywords), d.target(s)) })
}

// schemas returns every schema that is reachable from the root.
func (d *document) schemas() []*node { return d.follow(everywhere, d.root) }

func (d *document) encode() []byte {
	if d.defs.len() > 0 {
		d.root.set("$defs", d.defs)
		defer d.root.delete("$defs")
	}
	return encode(d.root)
}

// reachable returns each node that next leads to, once, depth first. It skips nil.
func reachable(from []*node, next func(*node) []*node) (found []*node) {
	seen := map[*node]bool{nil: true}
	var visit func([]*node)
	visit = func(nodes []*node) {
		for _, n := range nodes {
			if !seen[n] {
				seen[n], found = true, append(found, n)
				visit(next(n))
			}
		}
	}
	visit(from)
	return found
}

// children returns the schemas that s has under these keywords, but for true and false.
func children(s *node, keywords []string) (list []*node) {
	add := func(values ...any) {
		for _, value := range values {
			if child, ok := value.(*node); ok {
				list = append(list, child)
			}
		}
	}
	for _, key := range keywords {
		if !slices.Contains(byName, key) {
			add(s.get(key))
			add(s.list(key)...)
			continue
		}
		for _, value := range s.child(key).all() {
			add(value)
		}
	}
	return list
}

// replaceChildren replaces each schema that s has under these keywords by what f makes of it.
func replaceChildren(s *node, keywords []string, f func(any) any) {
	for _, key := range keywords {
		switch list, isList := s.get(key).([]any); {
		case slices.Contains(byName, key):
			for name, value := range s.child(key).all() {
				s.child(key).set(name, f(value))
			}
		case isList:
			for i, value := range list {
				list[i] = f(value)
			}
		case s.has(key):
			s.set(key, f(s.get(key)))
		}
	}
}

var (
	pointerEscaper   = strings.NewReplacer("/", "~1", "~", "~0")
	pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")
)

// lookUp returns the schema at a JSON pointer, or nil, and the pointer's last step.
func lookUp(root *node, ref string) (name string, _ *node) {
	if ref != "#" && !strings.HasPrefix(ref, "#/") {
		return "", nil
	}
	ref, err := url.PathUnescape(ref)
	if err != nil {
		return "", nil
	}
	var at any = root
	for _, step := range strings.Split(ref, "/")[1:] {
		name = pointerUnescaper.Replace(step)
		list, _ := at.([]any)
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(list) {
			at = list[i]
		} else {
			parent, _ := at.(*node)
			at = parent.get(name)
		}
	}
	return name, asNode(at)
}

// asNode returns a schema as an object, even if it is true or false, and nil for what is no schema.
func asNode(schema any) *node {
	switch schema {
	case true:
		return newNode()
	case false:
		return newNode().set("not", newNode())
	}
	s, _ := schema.(*node)
	return s
}

// describe adds a sentence to a schema's description, and returns the schema.
func describe(s *node, sentence string) *node {
	if sentence != "" {
		s.set("description", strings.TrimSpace(s.text("description")+"\n"+sentence))
	}
	return s
}
