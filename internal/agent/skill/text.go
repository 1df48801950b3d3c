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
	// Each field is read alone. A description with no quotes is taken as it is written: it often has a ": " or a " #", at which YAML would fail or stop.
	for _, line := range frontLine.FindAllStringSubmatch(block[1], -1) {
		err := yaml.Unmarshal([]byte(line[0]+"\n"), &front)
		if line[1] == "description" && (err != nil || strings.IndexAny(line[2], `"'>|`) != 0) {
			front.Description = line[2]
		}
	}
	return front
}
