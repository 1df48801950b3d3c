package vercel

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
)

// redacted is what the SDK shows for the value of an injected header.
const redacted = "<redacted>"

// A rule is one of a host's in a request after version 1.
type rule struct {
	Match      match
	Transform  []struct{ Headers map[string]string }
	ForwardURL string
	Response   *struct {
		StatusCode        int
		Headers           map[string]string
		Body, ContentType string
	}
}

// An injection is a rule that sets headers, as version 1 sends it, and as all replies have it.
type injection struct {
	Domain      string            `json:"domain"`
	Match       match             `json:"match,omitzero"`
	Headers     map[string]string `json:"headers,omitempty"`
	HeaderNames []string          `json:"headerNames,omitempty"`
}

type match struct {
	Path        matcher  `json:"path,omitzero"`
	Method      []string `json:"method,omitempty"`
	QueryString []pair   `json:"queryString,omitempty"`
	Headers     []pair   `json:"headers,omitempty"`
}

type pair struct {
	Key   matcher `json:"key,omitzero"`
	Value matcher `json:"value,omitzero"`
}

type matcher struct {
	Exact      *string `json:"exact,omitempty"`
	StartsWith string  `json:"startsWith,omitempty"`
	Regex      string  `json:"regex,omitempty"`
}

func (p policy) rules() ([]egress.Rule, error) {
	var list []egress.Rule
	for _, r := range p.InjectionRules {
		list = append(list, egress.Rule{Host: r.Domain, Match: r.Match.translate(), Headers: r.Headers})
	}
	for _, host := range p.Allow.hosts {
		for _, r := range p.Allow.rules[host] {
			if r.ForwardURL != "" {
				return nil, unsupported("networkPolicy's forwardURL", "such a proxy takes only Vercel's own tokens. Use transform or response")
			}
			list = append(list, r.translate(host))
		}
	}
	for _, r := range list {
		if slices.Contains(slices.Collect(maps.Values(r.Headers)), redacted) {
			return nil, fault.BadRequest("networkPolicy: a header for %.80q is %s, as in a policy that was read back. Give its value again.", r.Host, redacted)
		}
	}
	return list, nil
}

func (r rule) translate(host string) egress.Rule {
	to := egress.Rule{Host: host, Match: r.Match.translate(), Headers: make(map[string]string)}
	for _, transform := range r.Transform {
		maps.Copy(to.Headers, transform.Headers)
	}
	if r.Response != nil {
		to.Response = &egress.Response{Status: r.Response.StatusCode, Headers: make(map[string]string), Body: r.Response.Body}
		if maps.Copy(to.Response.Headers, r.Response.Headers); r.Response.ContentType != "" {
			maps.DeleteFunc(to.Response.Headers, func(name, _ string) bool { return strings.EqualFold(name, "Content-Type") })
			to.Response.Headers["Content-Type"] = r.Response.ContentType
		}
	}
	return to
}

func (m match) translate() egress.Match {
	translate := func(p pair) egress.Pair {
		return egress.Pair{Key: egress.Matcher(p.Key), Value: egress.Matcher(p.Value)}
	}
	return egress.Match{Path: egress.Matcher(m.Path), Methods: m.Method, Query: api.Each(m.QueryString, translate), Headers: api.Each(m.Headers, translate)}
}

func wireInjection(r egress.Rule) injection {
	m := match{Path: matcher(r.Match.Path), Method: r.Match.Methods}
	for _, p := range r.Match.Query {
		m.QueryString = append(m.QueryString, pair{matcher(p.Key), matcher(p.Value)})
	}
	for _, p := range r.Match.Headers {
		m.Headers = append(m.Headers, pair{matcher(p.Key), matcher(p.Value)})
	}
	return injection{Domain: r.Host, Match: m, HeaderNames: slices.Sorted(maps.Keys(r.Headers))}
}
