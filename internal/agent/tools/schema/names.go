package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// schedulingKey is the property that Gemini CLI adds to every tool, over any of
// that name. It reads the model's value, and leaves it in the call.
const schedulingKey = "wait_for_previous"

// maxName is Anthropic's limit for the name of a property.
const maxName = 64

// isPlain reports whether Anthropic takes a character in the name of a property.
func isPlain(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_.-", r))
}

// isPortable reports whether a name can be offered as it is. JavaScript loses a key "__proto__".
func isPortable(name string) bool {
	return name != "" && len(name) <= maxName && name != "__proto__" && !strings.ContainsFunc(name, func(r rune) bool { return !isPlain(r) })
}

// A namer makes portable names that differ from each other. The zero value is ready to use.
type namer struct {
	uses map[string]int // by name: how often it was requested
}

func (n *namer) take(name string) (uses int) {
	if n.uses == nil {
		n.uses = make(map[string]int)
	}
	n.uses[name]++
	return n.uses[name]
}

// unique returns an unused name, as much like the one given as it can be.
func (n *namer) unique(name string) string {
	if !isPortable(name) {
		unaccented := slices.DeleteFunc([]rune(norm.NFKD.String(name)), unicode.IsMark)
		words := strings.FieldsFunc(string(unaccented), func(r rune) bool { return !isPlain(r) || r == '_' })
		name = fmt.Sprintf("%.*s", maxName, cmp.Or(strings.Join(words, "_"), "property"))
	}
	for uses := n.take(name); uses > 1; uses = n.take(name) {
		suffix := "_" + strconv.Itoa(uses)
		if numbered := fmt.Sprintf("%.*s%s", maxName-len(suffix), name, suffix); n.take(numbered) == 1 {
			return numbered
		}
	}
	return name
}

// declared returns the names of properties that s mentions.
func declared(s *node) (names []string) {
	values := slices.Clone(s.list("required"))
	for _, key := range []string{"properties", "dependentSchemas", "dependentRequired"} {
		for name := range s.child(key).all() {
			names, values = append(names, name), append(values, s.child(key).list(name)...)
		}
	}
	for _, value := range values {
		if name, ok := value.(string); ok {
			names = append(names, name)
		}
	}
	return names
}

// declaresSchedulingKey reports whether the app has a property of its own where Gemini CLI puts one.
func (d *document) declaresSchedulingKey() bool {
	return slices.ContainsFunc(d.follow(inPlace, d.root), func(s *node) bool { return slices.Contains(declared(s), schedulingKey) })
}

// aliases returns, by its own name, the name that the model gets for each property
// that needs another. One name has one alias throughout, which is no other property's name.
func (d *document) aliases() map[string]string {
	var all []string
	for _, s := range d.schemas() {
		all = append(all, declared(s)...)
	}
	var names namer
	names.take(schedulingKey)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(all))) {
		if name != schedulingKey {
			names.take(name)
		}
	}
	aliases := make(map[string]string)
	if d.declaresSchedulingKey() {
		aliases[schedulingKey] = names.unique(schedulingKey)
	}
	for _, name := range all {
		if aliases[name] == "" && !isPortable(name) {
			aliases[name] = names.unique(name)
		}
	}
	return aliases
}

// applyAliases renames the properties throughout the schema, and tells the model their own names.
func (d *document) applyAliases(aliases map[string]string) {
	schemas := d.schemas()
	samples := newRenamer(newBudget(d, nil), aliases)
	for _, s := range schemas {
		for _, value := range slices.Concat([]any{s.get("default"), s.get("const")}, s.list("enum"), s.list("examples")) {
			samples.toAliases(value, s)
		}
	}
	renameAll := func(names []any) {
		for i, value := range names {
			if name, ok := value.(string); ok {
				names[i] = cmp.Or(aliases[name], name)
			}
		}
	}
	for _, s := range schemas {
		properties, dependents := s.child("properties"), s.child("dependentRequired")
		for name := range properties.all() {
			if aliases[name] != "" {
				describe(properties.child(name), fmt.Sprintf("Stands for the property %s.", encode(name)))
				s.delete("propertyNames") // An alias need not fit it.
			}
		}
		renameAll(s.list("required"))
		for name := range dependents.all() {
			renameAll(dependents.list(name))
		}
		for _, table := range []*node{properties, dependents, s.child("dependentSchemas")} {
			table.rename(aliases)
		}
	}
}
