package safejson

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"sync"
)

// A shape says what encoding/json makes of an object or an array, by the type that it decodes into.
type shape int

const (
	closed    shape = iota // The decoder keeps the raw text, skips it, or rejects it.
	composite              // The decoder decodes each member as its [memberType].
	open                   // The decoder may allocate a value for everything inside.
)

// shapeOf returns t with pointers removed, and its shape. t is nil for a skipped member.
func shapeOf(t reflect.Type) (reflect.Type, shape) {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == nil || t == reflect.TypeFor[json.RawMessage]():
		return t, closed
	case t.Kind() == reflect.Interface || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return t, open
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map || t.Kind() == reflect.Slice:
		return t, composite
	}
	return t, closed
}

// memberType returns the type of a composite's member, or nil if a struct has none of that name.
func memberType(t reflect.Type, name string) reflect.Type {
	if t.Kind() != reflect.Struct {
		return t.Elem()
	}
	for _, field := range fieldsOf(t) {
		if strings.EqualFold(field.Name, name) {
			return field.Type
		}
	}
	return nil
}

var knownFields sync.Map // of []reflect.StructField, by reflect.Type

// fieldsOf returns a struct's fields, under their names in JSON.
func fieldsOf(t reflect.Type) []reflect.StructField {
	if fields, ok := knownFields.Load(t); ok {
		return fields.([]reflect.StructField)
	}
	var fields []reflect.StructField
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.IsExported() && (name != "" || !field.Anonymous) {
			field.Name = cmp.Or(name, field.Name)
			fields = append(fields, field)
		}
	}
	knownFields.Store(t, fields)
	return fields
}
