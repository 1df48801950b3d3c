package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/berth/berth"
)

// A checker validates a document's keys and values against the fields of [File]. The decoder's own errors name
// Go types, and lose the line number in an inline table.
type checker struct {
	unstable.Parser
	path string
	err  error
}

// A place is a key, its line, and the expected type of its value.
type place struct {
	key  string
	line int
	t    reflect.Type // nil where anything goes, or below an unknown key
}

// checkKeys reports each unknown key and each value of the wrong type, up to any error of syntax.
func checkKeys(path string, text []byte) error {
	c := &checker{path: path}
	root := place{t: reflect.TypeFor[File]()}
	table := root
	for c.Reset(text); c.NextExpression(); {
		switch e := c.Expression(); e.Kind {
		case unstable.KeyValue:
			c.value(c.descend(table, e), e.Value())
		case unstable.ArrayTable:
			if table = c.descend(root, e); c.expect(table, table.t != nil && table.t.Kind() == reflect.Slice) {
				table.t = table.t.Elem()
			}
		default:
			if table = c.descend(root, e); table.t != nil && table.t.Kind() == reflect.Slice && isTable(table.t.Elem()) {
				c.report(table, "%s is a list, so each entry begins with [[%[1]s]]", table.key)
				table.t = table.t.Elem()
			}
			c.expect(table, isTable(table.t))
		}
	}
	return c.err
}

func (c *checker) report(at place, format string, args ...any) {
	c.err = errors.Join(c.err, fmt.Errorf("%s:%d: %s", c.path, at.line, fmt.Sprintf(format, args...)))
}

func (c *checker) expect(at place, ok bool) bool {
	if !ok && at.t != nil {
		c.report(at, "%s: must be %s", at.key, describe(at.t))
	}
	return ok
}

// dottedNames are the tables whose names often end in a version, such as 3.13, with what they are named after.
var dottedNames = map[reflect.Type]string{reflect.TypeFor[Price](): "model", reflect.TypeFor[Runtime](): "runtime"}

// descend follows the dotted key of a header or a pair.
func (c *checker) descend(at place, e *unstable.Node) place {
	for parts := e.Key(); parts.Next() && at.t != nil; {
		name, parent := string(parts.Node().Data), at
		at.key, at.line = strings.TrimPrefix(at.key+"."+name, "."), c.Shape(parts.Node().Raw).Start.Line
		if e.Kind != unstable.KeyValue && parent.t.Kind() == reflect.Slice && isTable(parent.t.Elem()) { // A header extends an array's last table.
			parent.t = parent.t.Elem()
		}
		switch parent.line = at.line; {
		case !c.expect(parent, isTable(parent.t)):
			at.t = nil
		case parent.t.Kind() == reflect.Map:
			at.t = parent.t.Elem()
		default:
			fields := keysOf(parent.t)
			if at.t = fields[name]; at.t == nil && dottedNames[parent.t] != "" && strings.IndexAny(name, "0123456789") == 0 {
				table, dotted, _ := strings.Cut(at.key, ".")
				c.report(at, "a %s's name with a dot needs quotes, as in [%s.%q]", dottedNames[parent.t], table, dotted)
			} else if at.t == nil {
				c.report(at, "there is no key %s; %s", at.key, suggest(name, fields))
			} else if at.t == reflect.TypeFor[*berth.Browser]() {
				at.t = reflect.TypeFor[browserTable]()
			} else if at.t.Kind() == reflect.Pointer {
				at.t = at.t.Elem()
			} else if at.t.Kind() == reflect.Interface || at.t == reflect.TypeFor[json.RawMessage]() {
				at.t = nil
			}
		}
	}
	return at
}

func (c *checker) value(at place, v *unstable.Node) {
	switch {
	case at.t == nil, v.Kind == unstable.Bool && at.t == reflect.TypeFor[browserTable]():
	case v.Kind == unstable.InlineTable && isTable(at.t):
		for pairs := v.Children(); pairs.Next(); {
			c.value(c.descend(at, pairs.Node()), pairs.Node().Value())
		}
	case v.Kind == unstable.Array && at.t.Kind() == reflect.Slice:
		for items := v.Children(); items.Next(); {
			c.value(place{at.key, at.line, at.t.Elem()}, items.Node())
		}
	case v.Kind == unstable.String && at.t == reflect.TypeFor[Duration]():
		if err := new(Duration).UnmarshalText(v.Data); err != nil {
			c.report(at, "%s: %v", at.key, err)
		}
	case v.Kind == unstable.String:
		c.expect(at, at.t.Kind() == reflect.String || at.t == reflect.TypeFor[berth.Network]())
	default:
		c.expect(at, slices.Contains(fieldKinds[v.Kind], at.t.Kind()))
	}
}

// fieldKinds lists the kinds of Go field that accept each remaining kind of TOML value.
var fieldKinds = map[unstable.Kind][]reflect.Kind{
	unstable.Bool:    {reflect.Bool},
	unstable.Integer: {reflect.Int, reflect.Int64, reflect.Float64},
	unstable.Float:   {reflect.Float64},
}

func isTable(t reflect.Type) bool {
	return t != nil && (t.Kind() == reflect.Map || t.Kind() == reflect.Struct && t != reflect.TypeFor[Duration]())
}

// suggest says what may have been meant by a name that is not among keys.
func suggest(name string, keys map[string]reflect.Type) string {
	known := slices.Sorted(maps.Keys(keys))
	distance := func(key string) int { return levenshtein.ComputeDistance(name, key) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	switch {
	case keys["server"] != nil && keysOf(reflect.TypeFor[Server]())[name] != nil:
		return "it belongs under [server]"
	case 2*distance(nearest) <= len(nearest):
		return fmt.Sprintf("the nearest is %q", nearest)
	}
	return "the keys here are " + strings.Join(known, ", ")
}

func keysOf(t reflect.Type) map[string]reflect.Type {
	keys := make(map[string]reflect.Type)
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			keys[name] = field.Type
		}
	}
	return keys
}

func describe(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[Duration]():
		return `a duration such as "5m"`
	case t == reflect.TypeFor[berth.Network]():
		return "a string or a list of strings"
	case t == reflect.TypeFor[browserTable]():
		return "true, false, or a table with the key relay_url"
	case t.Kind() == reflect.Slice:
		return "a list, of which each is " + describe(t.Elem())
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Int, t.Kind() == reflect.Int64:
		return "a whole number"
	case t.Kind() == reflect.Float64:
		return "a number"
	case t.Kind() == reflect.Map:
		return "a table, of which each value is " + describe(t.Elem())
	}
	return "a table, with the keys " + strings.Join(slices.Sorted(maps.Keys(keysOf(t))), ", ")
}

// bareWord finds a pair whose value has a letter, and no quote or bracket before it.
var bareWord = regexp.MustCompile(`^[\w.\s-]+=\s*([\d.:/~]*[a-zA-Z]\S*)`)

// syntaxError rewrites a TOML decoding error for people. The decoder names a byte, where the user sees a character or a word.
func syntaxError(path string, text []byte, err error) error {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	e, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %s", path, cause)
	}
	row, column := e.Position()
	lines := strings.Split(string(text), "\n")
	line := lines[min(row, len(lines))-1]
	if r, size := utf8.DecodeRuneInString(line[min(column-1, len(line)):]); size > 1 {
		cause = fmt.Sprintf("%#U cannot stand outside a string; use plain quotes and spaces", r)
	} else if word := bareWord.FindStringSubmatch(line); word != nil && word[1] != "true" && word[1] != "false" {
		cause += "; a string needs quotes"
	}
	return fmt.Errorf("%s:%d: %s", path, row, cause)
}
