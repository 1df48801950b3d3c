package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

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
