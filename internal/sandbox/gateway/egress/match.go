package egress

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Limits on the regular expressions of a sandbox's rules, which run on the server for each request.
const (
	maxRegexBytes = 1 << 10 // of one
	maxRegexSteps = 20_000  // of all, when compiled: a{100} has a hundred
)

// A Match chooses requests. All that it gives must hold, so the zero value matches every request.
type Match struct {
	Path    Matcher  `json:"path,omitzero"`
	Methods []string `json:"methods,omitempty"` // any of them
	Query   []Pair   `json:"query,omitempty"`
	Headers []Pair   `json:"headers,omitempty"` // whose names match in any case
}

// A Pair matches if a request has a header, or a parameter, with such a key and such a value.
type Pair struct {
	Key   Matcher `json:"key,omitzero"`
	Value Matcher `json:"value,omitzero"`
}

// A Matcher tests a text. All that it gives must hold, so the zero value matches every text.
type Matcher struct {
	Exact      *string `json:"exact,omitempty"`
	StartsWith string  `json:"starts_with,omitempty"`
	Regex      string  `json:"regex,omitempty"` // RE2, found anywhere unless it is anchored
}

// anyCase makes a regular expression ignore case.
const anyCase = "(?i)"

// expressions returns the regular expressions of a match, as they are run.
func (m Match) expressions() []string {
	list := []string{m.Path.Regex}
	for _, p := range m.Query {
		list = append(list, p.Key.Regex, p.Value.Regex)
	}
	for _, p := range m.Headers {
		list = append(list, p.Key.folded().Regex, p.Value.Regex)
	}
	return slices.DeleteFunc(list, func(expression string) bool { return expression == "" })
}

// check reports a match that is malformed, or whose regular expressions have more steps than are left.
func (m Match) check(steps *int) error {
	for _, method := range m.Methods {
		if !httpguts.ValidHeaderFieldName(method) { // Both are HTTP's tokens.
			return fmt.Errorf("%.80q is not a method", method)
		}
	}
	for _, expression := range m.expressions() {
		if len(strings.TrimPrefix(expression, anyCase)) > maxRegexBytes {
			return fmt.Errorf("a regex is over the limit of %d bytes", maxRegexBytes)
		}
		parsed, err := syntax.Parse(expression, syntax.Perl)
		if err != nil {
			return fmt.Errorf("a regex is not RE2: %w", err)
		}
		program, _ := syntax.Compile(parsed.Simplify()) // It never fails.
		if *steps -= len(program.Inst); *steps < 0 {
			return fmt.Errorf("the rules' regexes are over the limit of %d steps in all", maxRegexSteps)
		}
	}
	return nil
}

// regexps holds the compiled regular expressions of some rules.
type regexps map[string]*regexp.Regexp

// compile is for rules that have passed their check.
func compile(rules []Rule) regexps {
	all := make(regexps)
	for _, rule := range rules {
		for _, expression := range rule.Match.expressions() {
			all[expression] = regexp.MustCompile(expression)
		}
	}
	return all
}

func (all regexps) match(m Matcher, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		return (m.Exact == nil || *m.Exact == text) && strings.HasPrefix(text, m.StartsWith) && (m.Regex == "" || all[m.Regex].MatchString(text))
	})
}

func (all regexps) has(p Pair, values map[string][]string) bool {
	for key, list := range values {
		if all.match(p.Key, key) && all.match(p.Value, list...) {
			return true
		}
	}
	return false
}

// folded returns the matcher for a text in lower case that may have had any.
func (m Matcher) folded() Matcher {
	if m.StartsWith = strings.ToLower(m.StartsWith); m.Exact != nil {
		m.Exact = new(strings.ToLower(*m.Exact))
	}
	if m.Regex != "" {
		m.Regex = anyCase + m.Regex
	}
	return m
}

// A fit says how well a request matches.
type fit int

const (
	misfits fit = iota
	mayFit      // it depends on how the server reads the request
	fits
)

func (m Match) fit(r *http.Request, all regexps) fit {
	return min(m.fitPath(r.URL, all), m.fitMethod(r), m.fitQuery(r.URL, all), m.fitHeaders(r, all))
}

// parameters matches what some servers drop from each part of a path.
var parameters = regexp.MustCompile(`;[^/]*`)

func (m Match) fitPath(u *url.URL, all regexps) fit {
	if m.Path == (Matcher{}) {
		return fits
	}
	if mayClimb(u) {
		return mayFit
	}
	parts := strings.Split(strings.TrimPrefix(u.EscapedPath(), "/"), "/")
	sent := "/" + strings.Join(parts, "/")
	for i, part := range parts {
		decoded, _ := url.PathUnescape(part) // EscapedPath is valid.
		parts[i] = strings.ReplaceAll(decoded, "/", "%2F")
	}
	if all.match(m.Path, sent, "/"+strings.Join(parts, "/")) {
		return fits
	}
	tidied := path.Clean("/" + parameters.ReplaceAllString(strings.ReplaceAll(u.Path, `\`, "/"), ""))
	if all.match(m.Path, tidied, strings.TrimSuffix(tidied, "/")+"/") {
		return mayFit
	}
	return misfits
}

func (m Match) fitMethod(r *http.Request) fit {
	switch {
	case len(m.Methods) == 0:
		return fits
	case overridesMethod(r):
		return mayFit
	case slices.ContainsFunc(m.Methods, func(method string) bool { return strings.EqualFold(method, r.Method) }):
		return fits
	}
	return misfits
}

func (m Match) fitQuery(u *url.URL, all regexps) fit {
	query, err := url.ParseQuery(u.RawQuery)
	switch {
	case len(m.Query) > 0 && err != nil:
		return mayFit
	case slices.ContainsFunc(m.Query, func(p Pair) bool { return !all.has(p, query) }):
		return misfits
	}
	return fits
}

func (m Match) fitHeaders(r *http.Request, all regexps) fit {
	headers := map[string][]string{"host": {r.URL.Host}}
	for name, values := range r.Header {
		headers[strings.ToLower(name)] = values
	}
	if slices.ContainsFunc(m.Headers, func(p Pair) bool { return !all.has(Pair{p.Key.folded(), p.Value}, headers) }) {
		return misfits
	}
	return fits
}
