package egress

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/berth/berth/internal/base/fault"
)

// Limits on the rules of one sandbox.
const (
	maxRules     = 256
	maxRuleBytes = 1 << 20 // as JSON
)

// AnyHost is the [Rule.Host] that stands for all.
const AnyHost = "*"

// A Rule says what the gateway does with some of the requests to a host. It opens no host: the policy must allow that too.
// The first rule that matches decides, and those of a narrower Host come first. Rules are stored as JSON, so no name here may change.
type Rule struct {
	Host  string `json:"host"` // a host as in a [Policy], or [AnyHost]
	Match Match  `json:"match,omitzero"`
	// Headers replace the request's own. Their values are secret: the sandbox never sees them, and nor may a reply of the API.
	Headers map[string]string `json:"headers,omitempty"`
	// Response, if set, is given in place of the server's. A rule that has neither this nor Headers lets a request pass.
	Response *Response `json:"response,omitempty"`
}

// A Response is a rule's own answer to a request.
type Response struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
}

// AddRules returns rules with more after them. One with the host and the match of an old rule, which would hide it, takes that one's place.
func AddRules(rules, more []Rule) []Rule {
	key := func(r Rule) string {
		text, _ := json.Marshal(r.Match)
		return r.Host + string(text)
	}
	places := make(map[string]int)
	for i, rule := range slices.Backward(rules) {
		places[key(rule)] = i
	}
	rules = slices.Clone(rules)
	for _, rule := range more {
		if i, ok := places[key(rule)]; ok {
			rules[i] = rule
		} else {
			rules = append(rules, rule)
		}
	}
	return rules
}

// checkRules reports a rule that is malformed. The error never quotes a header's value.
func checkRules(rules []Rule) error {
	if len(rules) > maxRules {
		return fault.BadRequest("The network has %d rules, and the limit is %d.", len(rules), maxRules)
	}
	if text, _ := json.Marshal(rules); len(text) > maxRuleBytes {
		return fault.BadRequest("The network's rules are over the limit of %d MiB.", maxRuleBytes>>20)
	}
	steps := maxRegexSteps
	for _, rule := range rules {
		if err := cmp.Or(rule.check(), rule.Match.check(&steps)); err != nil {
			return fault.BadRequest("A network rule for %.80q: %v.", rule.Host, err)
		}
	}
	return nil
}

func (r Rule) check() error {
	switch _, ok := r.host(); {
	case !ok:
		return errors.New(`its host must be one such as "example.com", "*.example.com", "example.com:8080" or "*"`)
	case r.Response == nil:
		return checkHeaders(r.Headers)
	case len(r.Headers) > 0:
		return errors.New("it may set headers or give a response, but not both")
	case r.Response.Status < 200 || r.Response.Status > 599:
		return errors.New("its response's status must be from 200 to 599")
	case r.Response.Body != "" && slices.Contains([]int{http.StatusNoContent, http.StatusResetContent, http.StatusNotModified}, r.Response.Status):
		return fmt.Errorf("a response with the status %d cannot have a body", r.Response.Status)
	}
	return checkHeaders(r.Response.Headers)
}

func checkHeaders(headers map[string]string) error {
	seen := make(map[string]bool)
	for name, value := range headers {
		switch name = http.CanonicalHeaderKey(name); {
		case !httpguts.ValidHeaderFieldName(name):
			return fmt.Errorf("%.80q is not a header's name", name)
		case name == "Connection" || name == "Content-Length" || name == "Transfer-Encoding":
			return fmt.Errorf("the header %s is the gateway's to set", name)
		case seen[name]:
			return fmt.Errorf("it has the header %.80s twice", name)
		case !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value)):
			return fmt.Errorf("the value of the header %.80s is not one line", name)
		}
		seen[name] = true
	}
	return nil
}

func setHeaders(h http.Header, headers map[string]string) {
	for name, value := range headers {
		h.Set(name, strings.TrimSpace(value))
	}
}

func (r Rule) host() (pattern, bool) {
	if r.Host == AnyHost {
		return pattern{host: AnyHost}, true
	}
	return parsePattern(r.Host)
}

func (r Rule) responds() bool { return r.Response != nil }

// rulesFor returns the rules for a server, in the order in which they are tried. A server with no port stands for any.
func (r *route) rulesFor(server pattern) (list []Rule) {
	for _, rule := range r.secrets.Load().Rules {
		if host, _ := rule.host(); host.overlaps(server) {
			list = append(list, rule)
		}
	}
	slices.SortStableFunc(list, func(a, b Rule) int { return slices.Compare(b.narrowness(), a.narrowness()) })
	return list
}

// narrowness ranks a rule by how much of a name it spells out, and then by whether it has a port.
func (r Rule) narrowness() []int {
	host, _ := r.host()
	return []int{len(host.host) - strings.Count(host.host, "*"), len(host.port)}
}

// answers reports whether a rule may answer for a server. That server is then reached by HTTP alone, and need not exist.
func (r *route) answers(server pattern) bool {
	return slices.ContainsFunc(r.rulesFor(server), Rule.responds)
}

// ruleFor returns the rule that decides a request, or the zero rule.
func (r *route) ruleFor(server pattern, req *http.Request) Rule {
	for _, rule := range r.rulesFor(server) {
		// A request that servers read in different ways gets no secret, and does not slip past a response.
		if fit := rule.Match.fit(req, r.regexps); fit == fits || fit == mayFit && rule.responds() {
			return rule
		}
	}
	return Rule{}
}

// to returns the response as a server's reply to a request.
func (r *Response) to(req *http.Request) *http.Response {
	header := http.Header{"Content-Length": {strconv.Itoa(len(r.Body))}}
	setHeaders(header, r.Headers)
	return &http.Response{
		Status: fmt.Sprint(r.Status, " ", http.StatusText(r.Status)), StatusCode: r.Status, Header: header,
		Body: io.NopCloser(strings.NewReader(r.Body)), ContentLength: int64(len(r.Body)), Request: req,
	}
}
