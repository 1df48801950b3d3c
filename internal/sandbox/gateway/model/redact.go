package model

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// minSecret is the length below which a value is no secret, and likely to match innocent text.
const minSecret = 8

var (
	// accountID matches the names of an account: OpenAI's, Anthropic's UUIDs, and Google's projects.
	accountID = regexp.MustCompile(`\b(?:org-|org_|proj_|wrkspc_)[A-Za-z0-9]{6,}|\buser-[A-Za-z0-9]{20,}` +
		`|(?i:((?:organi[sz]ation|workspace)[^\n{}]{0,20}?)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})` +
		`|\b(projects/|project_number:|project(?:=|\\u003d))[\w-]+|\b(project '?)\d{6,}`)
	// maskedKey is how OpenAI quotes a key that it refuses.
	maskedKey = regexp.MustCompile(`[\w-]{3,12}\*{4,}[\w-]{4}`)
)

// redact removes from a provider's error the call's secrets, and what names the account. Tenants and sandboxes read those errors.
func (c *call) redact(text string) string {
	if len(c.key) >= minSecret {
		text = strings.ReplaceAll(text, c.key, "[key]")
	}
	for _, secret := range c.to.secrets() {
		text = strings.ReplaceAll(text, secret, "[hidden]")
	}
	return accountID.ReplaceAllString(maskedKey.ReplaceAllString(text, "[key]"), "$1$2$3[account]")
}

// secrets returns the parts of p's query and headers that an error might quote, the longest first.
func (p *Provider) secrets() []string {
	var pairs, values []string
	for pair := range strings.SplitSeq(p.Query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		plain, _ := url.QueryUnescape(value)
		if values = append(values, cmp.Or(value, name), plain); value != "" {
			pairs = append(pairs, pair)
		}
	}
	for _, list := range p.Header {
		for _, value := range list {
			_, token, _ := strings.Cut(value, " ") // after a scheme
			values = append(values, value, token)
		}
	}
	secrets := append(pairs, slices.DeleteFunc(values, func(value string) bool { return len(value) < minSecret })...)
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}
