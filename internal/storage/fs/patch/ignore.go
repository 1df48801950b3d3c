package patch

import (
	"path"
	"slices"
	"strings"
)

// A rule is one line of a .gitignore; see gitignore(5).
type rule struct {
	pattern           string
	negated, dirsOnly bool
	anchored          bool // It is matched against the whole path, and not only its last element.
}

// rules are the rules of one file, in order.
type rules []rule

// match applies the last rule that matches name, a path relative to the rules' directory.
func (list rules) match(name string, isDir bool) (ignored, matched bool) {
	base := path.Base(name)
	for _, r := range slices.Backward(list) {
		subject := base
		if r.anchored {
			subject = name
		}
		if (isDir || !r.dirsOnly) && matchGlob(r.pattern, subject) {
			return !r.negated, true
		}
	}
	return false, false
}

func parseRules(text string) (list rules) {
	for line := range strings.SplitSeq(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
		if line = trimSpaces(line); line == "" || line[0] == '#' {
			continue
		}
		var r rule
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.dirsOnly = strings.CutSuffix(line, "/")
		r.pattern, r.anchored = strings.TrimPrefix(line, "/"), strings.Contains(line, "/")
		list = append(list, r)
	}
	return list
}

// trimSpaces drops the spaces that end a line, but for one that is escaped.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return line[:len(trimmed)+1]
	}
	return trimmed
}
