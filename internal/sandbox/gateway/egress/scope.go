package egress

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// covers reports whether a URL on a credential's server lies within its path. A repository is the same with and without ".git".
func (c Credential) covers(u *url.URL) bool {
	limit, asked := segments(c.url()), segments(u)
	if len(limit) == 0 {
		return true
	}
	last := len(limit) - 1
	return len(asked) > last && !mayClimb(u) &&
		slices.Equal(limit[:last], asked[:last]) && strings.TrimSuffix(limit[last], ".git") == strings.TrimSuffix(asked[last], ".git")
}

// segments returns the decoded parts of a URL's path. An encoded slash stays within its part.
func segments(u *url.URL) (parts []string) {
	for part := range strings.FieldsFuncSeq(u.EscapedPath(), func(r rune) bool { return r == '/' }) {
		decoded, _ := url.PathUnescape(part) // EscapedPath is valid.
		parts = append(parts, decoded)
	}
	return parts
}

// climb matches, in a decoded path, what some server takes for "..": also after a backslash, before a parameter, or encoded twice.
var climb = regexp.MustCompile(`(?i)(^|[/\\])\.\.($|[/\\;\s\x00?#])|%(25|2e|2f|5c)`)

func mayClimb(u *url.URL) bool { return climb.MatchString(u.Path) }

// methodOverrides are the headers with which some servers let a GET stand for another method.
var methodOverrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

func overridesMethod(r *http.Request) bool {
	return r.URL.Query().Has("_method") || slices.ContainsFunc(methodOverrides, func(name string) bool { return r.Header[name] != nil })
}

// onlyReads reports whether a request changes nothing on a server that keeps to HTTP's rules. git fetches with a POST.
func onlyReads(r *http.Request) bool {
	if overridesMethod(r) {
		return false
	}
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return r.URL.Query().Get("service") != "git-receive-pack"
	case http.MethodPost:
		return strings.HasSuffix(r.URL.EscapedPath(), "/git-upload-pack") && r.URL.RawQuery == "" && !mayClimb(r.URL) &&
			slices.Equal(r.Header["Content-Type"], []string{"application/x-git-upload-pack-request"})
	}
	return false
}
