// Package safejson decodes untrusted JSON with limits on depth and on the number of values. A size limit is not enough:
// three bytes of JSON can decode to a struct of three hundred.
package safejson

import (
	"encoding/json"
	"reflect"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/berth/berth/internal/base/fault"
)

const (
	// maxDepth is how many objects and arrays may lie within each other.
	maxDepth = 128
	// MaxValues is how many values may be decoded from one text. What stays a [json.RawMessage], or is skipped, does not count.
	MaxValues = 100_000
	// ValueSize is roughly the most bytes that one decoded value takes.
	ValueSize = 256
)

var errTooMany = fault.TooLarge.New("too_large", "The JSON has more values than the limit of %d.", MaxValues)

// CheckDepth refuses JSON that is nested too deeply. It need not be valid.
func CheckDepth(text []byte) error {
	if _, depth := measure(view(text)); depth > maxDepth {
		return fault.Malformed.New("malformed_request", "The body is nested deeper than the limit of %d levels.", maxDepth)
	}
	return nil
}

// Values returns about how many values JSON has in all.
func Values(text []byte) int {
	values, _ := measure(view(text))
	return values
}

// view returns text without a copy, for a reader that keeps none of it.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// StringLength returns the length of the string with which text begins, with its quotes. One that has no end takes all of text.
func StringLength(text string) int {
	for end := 1; ; {
		n := strings.IndexByte(text[end:], '"')
		if n < 0 {
			return len(text)
		}
		slashes := n - len(strings.TrimRight(text[end:end+n], `\`))
		if end += n + 1; slashes%2 == 0 {
			return end
		}
	}
}

func measure(text string) (values, deepest int) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i += StringLength(text[i:]) - 1
		case ',':
			values++
		case '}', ']':
			depth--
		case '{', '[':
			values, depth = values+1, depth+1
			deepest = max(deepest, depth)
		}
	}
	return values, deepest
}

// Unmarshal is [json.Unmarshal] after [CheckCount].
func Unmarshal(text []byte, v any) error {
	if err := CheckCount(text, v); err != nil {
		return err
	}
	return json.Unmarshal(text, v)
}

// CheckCount refuses JSON that would put over [MaxValues] values in the slices, maps and interfaces of v.
func CheckCount(text []byte, v any) error {
	if len(text) > MaxValues && Values(text) > MaxValues && count(gjson.ParseBytes(text), reflect.TypeOf(v)) > MaxValues {
		return errTooMany
	}
	return nil
}

// count returns how many values decoding v into type t would allocate. It stops counting past [MaxValues].
func count(v gjson.Result, t reflect.Type) (n int) {
	switch t, shape := shapeOf(t); {
	case shape == open:
		n, _ = measure(v.Raw)
	case shape == composite && v.Type == gjson.JSON:
		v.ForEach(func(key, member gjson.Result) bool {
			if n += count(member, memberType(t, key.Str)); t.Kind() != reflect.Struct {
				n++
			}
			return n <= MaxValues
		})
	}
	return n
}

// Outline decodes valid JSON into an any for schema validation. Each object or array that decoding into v would not parse
// is replaced by true. Every value of the result counts towards [MaxValues].
func Outline(text []byte, v any) (any, error) {
	o := outliner{left: MaxValues}
	outline := o.value(gjson.ParseBytes(text), reflect.TypeOf(v))
	if o.left < 0 {
		return nil, errTooMany
	}
	return outline, nil
}

type outliner struct{ left int }

func (o *outliner) value(v gjson.Result, t reflect.Type) (outline any) {
	t, shape := shapeOf(t)
	switch o.left--; {
	case v.Type != gjson.JSON:
		return v.Value()
	case shape == closed:
		return true
	case shape == open:
		n, _ := measure(v.Raw)
		if o.left -= n; o.left >= 0 {
			_ = json.Unmarshal([]byte(v.Raw), &outline) // A number that is out of range is left for the real decoding to refuse.
		}
		return outline
	}
	list, object := []any{}, map[string]any{}
	v.ForEach(func(key, member gjson.Result) bool {
		if value := o.value(member, memberType(t, key.Str)); v.IsArray() {
			list = append(list, value)
		} else {
			object[key.Str] = value
		}
		return o.left >= 0
	})
	if v.IsArray() {
		return list
	}
	return object
}
