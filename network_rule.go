package berth

// A NetworkRule says what the server does with some of a sandbox's requests to a host, which the [Network] must allow too.
// The first that matches decides, and those of a narrower host come first.
type NetworkRule struct {
	Host     string            `json:"host" doc:"As in a network policy, or * for all."`
	Match    RequestMatch      `json:"match,omitzero" required:"false"`
	Headers  map[string]string `json:"headers,omitempty" doc:"Set on the request. The sandbox never sees their values, and no reply has them."`
	Response *RuleResponse     `json:"response,omitempty" doc:"In place of headers: the answer, for which the host is not asked."`
}

// A RequestMatch chooses the requests that meet all of it. The zero value matches every request.
type RequestMatch struct {
	Path    TextMatch   `json:"path,omitzero" required:"false"`
	Methods []string    `json:"methods,omitempty" doc:"Any of them."`
	Query   []PairMatch `json:"query,omitempty"`
	Headers []PairMatch `json:"headers,omitempty"`
}

// A PairMatch holds if a request has a parameter, or a header, with such a key and such a value.
type PairMatch struct {
	Key   TextMatch `json:"key,omitzero" required:"false"`
	Value TextMatch `json:"value,omitzero" required:"false"`
}

// A TextMatch holds for a text that meets all of it.
type TextMatch struct {
	Exact      *string `json:"exact,omitempty"`
	StartsWith string  `json:"starts_with,omitempty"`
	Regex      string  `json:"regex,omitempty" doc:"RE2, found anywhere unless it is anchored."`
}

// A RuleResponse is a rule's own answer to a request.
type RuleResponse struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
}

// NetworkRuleInfo is what a reply shows of a [NetworkRule].
type NetworkRuleInfo struct {
	Host        string   `json:"host"`
	HeaderNames []string `json:"header_names,omitempty"`
}
