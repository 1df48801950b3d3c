package typed

import (
	"bytes"
	"encoding/json"
	"regexp"
)

// openingFence matches the start of a fenced block, with its language if it names one. Models do not always put it at the start of a line.
var openingFence = regexp.MustCompile("(?:```+|~~~+)[ \t]*(?:(?i:json)\\w*|[\\w+-]*[ \t]*\r?\n)?")

// maxFences bounds the work on a text that is full of them.
const maxFences = 50

// finalJSON returns what a text offers as its result, if anything: itself, or the fenced block in which it ends. That may be broken JSON.
func finalJSON(text []byte) [][]byte {
	text = bytes.TrimSpace(text)
	if json.Valid(text) {
		return [][]byte{text}
	}
	if bytes.HasSuffix(text, []byte("```")) || bytes.HasSuffix(text, []byte("~~~")) {
		inside := bytes.TrimRight(text, "`~")
		fences := openingFence.FindAllIndex(inside, -1)
		// The last fence may be within one of the JSON's strings.
		for i := len(fences) - 1; i >= max(0, len(fences)-maxFences); i-- {
			if content := inside[fences[i][1]:]; json.Valid(content) {
				return [][]byte{content}
			}
		}
		if len(fences) > 0 {
			return [][]byte{inside[fences[len(fences)-1][1]:]}
		}
	}
	if bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("[")) {
		return [][]byte{text}
	}
	return nil
}
