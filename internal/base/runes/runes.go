// Package runes keeps characters whole in text that comes in pieces.
package runes

import "unicode/utf8"

// CutPartial cuts text before a last character that is not whole.
func CutPartial(text []byte) (whole, rest []byte) {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i], text[i:]
		}
	}
	return text, nil
}
