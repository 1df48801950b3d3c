package patch

import "strings"

// matchGlob reports whether a path matches a pattern of gitignore(5). Like git,
// it compares bytes. It backtracks only to the latest "*" and "**/", so no
// pattern takes exponential time.
func matchGlob(pattern, name string) bool {
	// A retry holds the offsets in pattern and name at which to resume when a wildcard must match more.
	type retry struct{ p, n int }
	var star, dirs retry
	for p, n := 0, 0; p < len(pattern) || n < len(name); {
		if rest := strings.TrimLeft(pattern[p:], "*"); len(rest) < len(pattern[p:]) {
			double := len(pattern[p:])-len(rest) > 1 && (p == 0 || pattern[p-1] == '/')
			switch p = len(pattern) - len(rest); {
			case double && rest == "":
				return true
			case double && rest[0] == '/':
				p++
				star, dirs = retry{}, retry{p, n}
			default:
				star = retry{p, n}
			}
			continue
		}
		if p < len(pattern) && n < len(name) {
			if width := matchByte(pattern[p:], name[n]); width > 0 {
				p, n = p+width, n+1
				continue
			}
		}
		if star.p > 0 && star.n < len(name) && name[star.n] != '/' {
			star.n++
			p, n = star.p, star.n
			continue
		}
		slash := strings.IndexByte(name[dirs.n:], '/')
		if dirs.p == 0 || slash < 0 {
			return false
		}
		dirs.n += slash + 1
		p, n, star = dirs.p, dirs.n, retry{}
	}
	return true
}

// matchByte returns the length of pattern's first element if that matches c, or else 0.
func matchByte(pattern string, c byte) int {
	switch {
	case pattern[0] == '?' && c != '/':
		return 1
	case pattern[0] == '[' && c != '/':
		return matchSet(pattern, c)
	}
	if literal, rest, ok := cutLiteral(pattern); ok && literal == c {
		return len(pattern) - len(rest)
	}
	return 0
}

// cutLiteral takes one byte, which may be escaped.
func cutLiteral(pattern string) (c byte, rest string, ok bool) {
	if pattern = strings.TrimPrefix(pattern, `\`); pattern == "" {
		return 0, "", false
	}
	return pattern[0], pattern[1:], true
}

// matchSet is [matchByte] for a bracket expression. One that is malformed matches nothing.
func matchSet(pattern string, c byte) int {
	rest := pattern[1:]
	negated := strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^")
	if negated {
		rest = rest[1:]
	}
	found, closing := false, pattern // closing begins at the next "]". Searching anew for each member would take quadratic time.
	for first := true; first || !strings.HasPrefix(rest, "]"); first = false {
		if len(closing) > len(rest) {
			i := strings.IndexByte(rest, ']')
			if i < 0 {
				return 0
			}
			closing = rest[i:]
		}
		member, after, ok := cutMember(rest, len(rest)-len(closing), c)
		if !ok {
			return 0
		}
		found, rest = found || member, after
	}
	if found == negated {
		return 0
	}
	return len(pattern) - len(rest) + len("]")
}

// classes gives each named class as pairs of a first and a last byte.
var classes = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

// cutMember takes a class, a range or a byte from a bracket expression, and reports whether it has c.
// The first "]" in set is at end.
func cutMember(set string, end int, c byte) (has bool, rest string, ok bool) {
	if inner, ok := strings.CutPrefix(set[:end], "[:"); ok {
		if name, ok := strings.CutSuffix(inner, ":"); ok {
			pairs, known := classes[name]
			for ; pairs != ""; pairs = pairs[2:] {
				has = has || pairs[0] <= c && c <= pairs[1]
			}
			return has, set[end+1:], known
		}
	}
	low, rest, ok := cutLiteral(set)
	high := low
	if len(rest) > 1 && rest[0] == '-' && rest[1] != ']' {
		high, rest, ok = cutLiteral(rest[1:])
	}
	return c == low || low <= c && c <= high, rest, ok
}
