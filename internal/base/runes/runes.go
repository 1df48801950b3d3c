// Package runes keeps UTF-8 characters whole in text that arrives in chunks.
package runes

import "unicode/utf8"

// CutPartial splits text before a trailing incomplete UTF-8 sequence, if it has one.
func CutPartial(text []byte) (whole, rest []byte) {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i], text[i:]
		}
	}
	return text, nil
}
