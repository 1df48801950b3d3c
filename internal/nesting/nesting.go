// Package nesting bounds how deep a client's JSON may be.
package nesting

import "github.com/berth/berth/internal/fault"

// maxDepth is how many objects and arrays may lie within each other.
const maxDepth = 128

// Check refuses JSON that is nested deeper than maxDepth. It need not be valid.
func Check(text []byte) error {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '}' || c == ']':
			depth--
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return fault.Malformed.New("malformed_request", "The body is nested deeper than the limit of %d levels.", maxDepth)
			}
		}
	}
	return nil
}
