package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"

	"github.com/berth/berth"
)

// explain rewords an error of the TOML decoder for the file's author.
func explain(path string, err error) error {
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var all []error
		for _, e := range strict.Errors {
			line, _ := e.Position()
			_, nearest := lookUp(e.Key())
			all = append(all, fmt.Errorf("%s:%d: there is no key %s; the nearest is %q", path, line, strings.Join(e.Key(), "."), nearest))
		}
		return errors.Join(all...)
	}
	e, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	line, _ := e.Position()
	message := strings.TrimPrefix(e.Error(), "toml: ")
	if t, _ := lookUp(e.Key()); t != nil && len(e.Key()) > 0 {
		if strings.HasPrefix(message, "cannot ") { // The rest is in Go's terms.
			message = "must be " + describe(t)
		}
		message = strings.Join(e.Key(), ".") + ": " + message
	}
	return fmt.Errorf("%s:%d: %s", path, line, message)
}

// lookUp returns the type of a key; or, if there is no such key, the valid one that is most like it.
func lookUp(key []string) (t reflect.Type, nearest string) {
	t = reflect.TypeFor[File]()
	for _, name := range key {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
		if t.Kind() == reflect.Map {
			t = t.Elem()
			continue
		}
		if t.Kind() != reflect.Struct {
			return nil, ""
		}
		fields := keysOf(t)
		if t = fields[name]; t == nil && len(fields) > 0 {
			return nil, slices.MinFunc(slices.Sorted(maps.Keys(fields)), func(a, b string) int {
				return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
			})
		} else if t == nil {
			return nil, ""
		}
	}
	return t, ""
}

func keysOf(t reflect.Type) map[string]reflect.Type {
	keys := make(map[string]reflect.Type)
	for field := range t.Fields() {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			keys[name] = field.Type
		}
	}
	return keys
}

func describe(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return describe(t.Elem())
	case t == reflect.TypeFor[Duration]():
		return `a duration such as "5m"`
	case t == reflect.TypeFor[berth.Network]():
		return "a string or a list of strings"
	case t.Kind() == reflect.Slice:
		return "a list, of which each is " + describe(t.Elem())
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Int:
		return "a whole number"
	case t.Kind() == reflect.Map:
		return "a table, of which each value is " + describe(t.Elem())
	}
	return "a table, with the keys " + strings.Join(slices.Sorted(maps.Keys(keysOf(t))), ", ")
}
