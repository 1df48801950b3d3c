package schema

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"slices"
)

// A node is a JSON object that keeps its keys in order, since a model writes
// properties in the order that it read them. Its values are *node, []any,
// string, json.Number, bool or nil. A nil node reads as an empty one.
type node struct {
	keys   []string
	values map[string]any
}

func newNode() *node { return &node{values: make(map[string]any)} }

func (n *node) get(key string) any {
	if n == nil {
		return nil
	}
	return n.values[key]
}

func (n *node) child(key string) *node { v, _ := n.get(key).(*node); return v }
func (n *node) list(key string) []any  { v, _ := n.get(key).([]any); return v }
func (n *node) text(key string) string { v, _ := n.get(key).(string); return v }

func (n *node) has(key string) (ok bool) {
	if n != nil {
		_, ok = n.values[key]
	}
	return ok
}

func (n *node) len() int {
	if n == nil {
		return 0
	}
	return len(n.keys)
}

// ensure returns the object at key, which it adds if there is none.
func (n *node) ensure(key string) *node {
	if n.child(key) == nil {
		n.set(key, newNode())
	}
	return n.child(key)
}

func (n *node) all() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		if n == nil {
			return
		}
		for _, key := range n.keys {
			if !yield(key, n.values[key]) {
				return
			}
		}
	}
}

// set puts a new key last, and returns n.
func (n *node) set(key string, value any) *node {
	if !n.has(key) {
		n.keys = append(n.keys, key)
	}
	n.values[key] = value
	return n
}

func (n *node) delete(keys ...string) {
	n.deleteFunc(func(key string) bool { return slices.Contains(keys, key) })
}

func (n *node) deleteFunc(drop func(key string) bool) {
	n.keys = slices.DeleteFunc(n.keys, drop)
	maps.DeleteFunc(n.values, func(key string, _ any) bool { return drop(key) })
}

// rename changes each key that is in names, in its place, unless n has the new key already.
func (n *node) rename(names map[string]string) {
	if n == nil {
		return
	}
	for i, key := range n.keys {
		if to, ok := names[key]; ok && !n.has(to) {
			n.keys[i], n.values[to] = to, n.values[key]
			delete(n.values, key)
		}
	}
}

func (n *node) clone() *node { return decodeObject(encode(n)) }

// decodeObject returns nil for anything but a JSON object.
func decodeObject(text []byte) *node {
	if !json.Valid(text) { // which also bounds its depth
		return nil
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	n, _ := decodeValue(dec).(*node)
	return n
}

// decodeValue reads the next value of valid JSON.
func decodeValue(dec *json.Decoder) any {
	token, _ := dec.Token()
	switch token {
	case json.Delim('{'):
		n := newNode()
		for dec.More() {
			key := decodeValue(dec).(string)
			n.set(key, decodeValue(dec))
		}
		_, _ = dec.Token()
		return n
	case json.Delim('['):
		list := []any{}
		for dec.More() {
			list = append(list, decodeValue(dec))
		}
		_, _ = dec.Token()
		return list
	}
	return token
}

func encode(value any) []byte {
	var b bytes.Buffer
	scalars := json.NewEncoder(&b)
	scalars.SetEscapeHTML(false)
	var write func(any)
	write = func(value any) {
		switch v := value.(type) {
		case *node:
			b.WriteByte('{')
			for i, key := range v.keys {
				if i > 0 {
					b.WriteByte(',')
				}
				write(key)
				b.WriteByte(':')
				write(v.values[key])
			}
			b.WriteByte('}')
		case []any:
			b.WriteByte('[')
			for i, item := range v {
				if i > 0 {
					b.WriteByte(',')
				}
				write(item)
			}
			b.WriteByte(']')
		default:
			_ = scalars.Encode(v)
			b.Truncate(b.Len() - 1) // its newline
		}
	}
	write(value)
	return b.Bytes()
}

// unique returns list without its repeats.
func unique(list []any) []any {
	seen := make(map[string]bool)
	return slices.DeleteFunc(slices.Clone(list), func(item any) bool {
		text := string(encode(item))
		repeat := seen[text]
		seen[text] = true
		return repeat
	})
}

// nodes returns those of n's values that are objects.
func nodes(n *node) (list []*node) {
	for key := range n.all() {
		if child := n.child(key); child != nil {
			list = append(list, child)
		}
	}
	return list
}

// number returns 0 for a value that is no number.
func number(value any) float64 {
	n, _ := value.(json.Number)
	f, _ := n.Float64()
	return f
}
