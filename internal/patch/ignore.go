package patch

import (
	"regexp"
	"slices"
	"strings"
)

// A rule is one line of a .gitignore; see gitignore(5).
type rule struct {
	pattern           *regexp.Regexp // of an absolute path
	negated, dirsOnly bool
}

// rules are in the order of their files from the top down, so the last that matches wins.
type rules []rule

// ignore judges one name. What is in an ignored directory is never asked about.
func (list rules) ignore(name string, isDir bool) bool {
	for _, r := range slices.Backward(list) {
		if (isDir || !r.dirsOnly) && r.pattern.MatchString(name) {
			return !r.negated
		}
	}
	return false
}

// globToken matches what is special in a pattern, or else one character.
var globToken = regexp.MustCompile(`(?s)/\*\*+$|(?:/\*\*+)+/|\*+|\\.|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|.`)

// parseRules reads the .gitignore of dir.
func parseRules(dir, text string) (list rules) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		if trimmed := strings.TrimRight(line, " "); !strings.HasSuffix(trimmed, `\`) {
			line = trimmed
		}
		if line == "" || line[0] == '#' {
			continue
		}
		var r rule
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.dirsOnly = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		}
		glob := globToken.ReplaceAllStringFunc("/"+strings.TrimPrefix(line, "/"), translate)
		var err error
		if r.pattern, err = regexp.Compile("(?s)^" + regexp.QuoteMeta(strings.TrimSuffix(dir, "/")) + glob + "$"); err == nil {
			list = append(list, r)
		}
	}
	return list
}

func translate(token string) string {
	switch {
	case strings.HasPrefix(token, "/**") && strings.HasSuffix(token, "/"):
		return "/(?:.*/)?"
	case strings.HasPrefix(token, "/**"):
		return "/.+"
	case token[0] == '*':
		return "[^/]*"
	case token == "?":
		return "[^/]"
	case len(token) > 2 && (token[:2] == "[!" || token[:2] == "[^"):
		return "[^/" + token[2:]
	case len(token) > 2 && token[0] == '[':
		return token
	}
	return regexp.QuoteMeta(strings.TrimPrefix(token, `\`))
}
