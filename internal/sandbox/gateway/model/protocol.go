package model

import (
	"regexp"
	"slices"
)

// A protocol is one form of model call. An API has one, but for OpenAI's, which has two.
type protocol struct {
	title     string         // what people call it
	endpoints *regexp.Regexp // all that may be called, below the API's Path
	allowed   rule           // the allowlist for a request's body
	// amendments are what the gateway may change in a request that a provider has refused.
	amendments []*amendment
	endWords   []string // Every event that affects how a reply ends contains one of these.
	// retryEvent, if set, ends a stream that has broken off, for a CLI that gives up on a broken connection.
	retryEvent string
	// endsAtEvent says that the CLI goes on at a stream's last event, without waiting for the end of the body.
	endsAtEvent bool
}

var (
	responses = &protocol{
		title:     "OpenAI's Responses API",
		endpoints: regexp.MustCompile(`^/responses(/compact)?$`),
		allowed:   openAIRequest(), amendments: []*amendment{withoutOpenAIReasoning},
		endWords:    []string{`"response.completed"`, `"response.incomplete"`, `"response.failed"`, `"error"`},
		endsAtEvent: true,
	}
	completions = &protocol{
		title:     "OpenAI's Chat Completions API",
		endpoints: regexp.MustCompile(`^/chat/completions$`),
		allowed:   completionsRequest(), amendments: completionsAmendments,
		endsAtEvent: true,
	}
	generateContent = &protocol{
		title:     "Google's Gemini API",
		endpoints: regexp.MustCompile(`^/v1beta/models/\w[\w.-]{0,199}:(streamGenerateContent|generateContent|countTokens)$`),
		allowed:   googleRequest(), amendments: []*amendment{{foreignReasoning, googleWithoutReasoning}},
		endWords: []string{`"finishReason"`, `"blockReason"`, `"error"`},
		// With no finish reason at all, Gemini CLI would treat the reply to a tool result as complete.
		retryEvent: `data: {"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}` + "\n\n",
	}
	messages = &protocol{
		title:     "Anthropic's Messages API",
		endpoints: regexp.MustCompile(`^/v1/messages(/count_tokens)?$`),
		allowed:   anthropicRequest(), amendments: []*amendment{{foreignReasoning, anthropicWithoutReasoning}},
		endWords:    []string{`"content_block_start"`, `"message_delta"`, `"message_stop"`, `"error"`},
		endsAtEvent: true,
	}
)

// protocolAt returns the protocol of an endpoint, or nil if that may not be called.
func (api *API) protocolAt(endpoint string) *protocol {
	if i := slices.IndexFunc(api.protocols, func(p *protocol) bool { return p.endpoints.MatchString(endpoint) }); i >= 0 {
		return api.protocols[i]
	}
	return nil
}
