package model

import (
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth/berth/internal/base/safejson"
)

// A value is the text of one valid JSON value, with no space around it.
//
// Rules pass over most of a request several times, before the model may see it. gjson would read each string byte by
// byte and unescape it every time, which is most of what the gateway would add to a call.
type value string

func (v value) isObject() bool { return v[0] == '{' }
func (v value) isArray() bool  { return v[0] == '[' }
func (v value) isString() bool { return v[0] == '"' }

func (v value) parse() gjson.Result { return gjson.Parse(string(v)) }

// elements yields those of an array. Of an object it yields each name, and then its value.
func (v value) elements() iter.Seq[value] {
	return func(yield func(value) bool) {
		for rest := string(v[1:]); ; {
			rest = strings.TrimLeft(rest, ",: \t\r\n")
			n := lengthOfValue(rest)
			if n == 0 || !yield(value(rest[:n])) {
				return
			}
			rest = rest[n:]
		}
	}
}

// members yields those of an object, with every copy of a repeated name. Any other value has none.
func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if !v.isObject() {
			return
		}
		var name value
		for element := range v.elements() {
			if name == "" {
				name = element
				continue
			}
			if !yield(name.parse().Str, element) {
				return
			}
			name = ""
		}
	}
}

// lengthOfValue returns that of the value with which text begins, or zero at the end of an object or an array.
func lengthOfValue(text string) int {
	switch text[0] {
	case '"':
		return safejson.StringLength(text)
	case '{', '[':
	default:
		return strings.IndexAny(text, ",]} \t\r\n")
	}
	for i, depth := 0, 0; ; i++ {
		switch text[i] {
		case '"':
			i += safejson.StringLength(text[i:]) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
}
