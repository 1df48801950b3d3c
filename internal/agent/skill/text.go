package skill

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode returns a file's text, and reports whether it is text.
func decode(content []byte) (string, bool) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err == nil && utf8.Valid(text) && !bytes.ContainsRune(text, 0)
}

type frontMatter struct{ Name, Description string }

var (
	frontBlock = regexp.MustCompile(`(?s)\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\z)`)
	frontLine  = regexp.MustCompile(`(?m)^(name|description):[ \t]*(.*(?:\n+[ \t]+.*)*)`)
)

// readFrontMatter returns what a SKILL.md says of itself.
func readFrontMatter(text string) (front frontMatter) {
	block := frontBlock.FindStringSubmatch(text)
	if block == nil {
		return front
	}
	// Each field is read alone. A description often has a colon and no quotes, which is not YAML, and which the CLIs take as text.
	for _, line := range frontLine.FindAllStringSubmatch(block[1], -1) {
		if yaml.Unmarshal([]byte(line[0]+"\n"), &front) == nil {
			continue
		}
		if line[1] == "name" {
			front.Name = line[2]
		} else {
			front.Description = line[2]
		}
	}
	return front
}
