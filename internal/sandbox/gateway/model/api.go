package model

import (
	"net/http"
	"regexp"
	"slices"
)

// An API is a protocol in which a CLI calls its model.
type API struct {
	ID string // its name in the API
	// Path stands in for the provider's base URL, below the gateway's.
	Path string
	// ImageTypes are the media types of the images that its models take.
	ImageTypes []string

	name       string
	keyVars    []string // the first that is set wins
	urlVar     string
	defaultURL string
	keyHeader  string
	endpoints  *regexp.Regexp // all that may be called, below Path
	request    rule           // the allowlist for a request's body
	endWords   []string       // Every event that affects how a reply ends contains one of these.
	// withoutReasoning returns a request without the reasoning in its history, and whether it had any.
	withoutReasoning func(body []byte) ([]byte, bool)
	// finalStatus is an HTTP status that the provider's CLI does not retry. Claude Code retries a 401 for three minutes,
	// and a 400 in a dozen variations.
	finalStatus int
	// maxCut is how many replies in a row may end early. Each is billed, and the CLI would otherwise keep retrying.
	maxCut int
	// retryEvent, if set, ends a stream that has broken off, for a CLI that gives up on a broken connection.
	retryEvent string
	// endsAtEvent says that the CLI goes on at a stream's last event, without waiting for the end of the body.
	endsAtEvent bool
	countPath   string // see [call.countTokens]
}

// The APIs.
var (
	OpenAI = &API{
		ID: "openai", Path: "/openai/v1", name: "OpenAI",
		ImageTypes: []string{"image/png", "image/jpeg", "image/webp", "image/gif"},
		keyVars:    []string{"CODEX_API_KEY", "OPENAI_API_KEY"}, keyHeader: "Authorization",
		urlVar: "OPENAI_BASE_URL", defaultURL: "https://api.openai.com/v1",
		endpoints: regexp.MustCompile(`^/responses(/compact)?$`),
		request:   openAIRequest(), withoutReasoning: openAIWithoutReasoning,
		endWords:    []string{`"response.completed"`, `"response.incomplete"`, `"response.failed"`, `"error"`},
		finalStatus: http.StatusBadRequest, maxCut: 3, endsAtEvent: true, countPath: "/messages/count_tokens",
	}
	Google = &API{
		ID: "google", Path: "/google", name: "Google",
		ImageTypes: []string{"image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"},
		keyVars:    []string{"GEMINI_API_KEY"}, keyHeader: "X-Goog-Api-Key",
		urlVar: "GOOGLE_GEMINI_BASE_URL", defaultURL: "https://generativelanguage.googleapis.com",
		endpoints: regexp.MustCompile(`^/v1beta/models/\w[\w.-]{0,199}:(streamGenerateContent|generateContent|countTokens)$`),
		request:   googleRequest(), withoutReasoning: googleWithoutReasoning,
		endWords:    []string{`"finishReason"`, `"blockReason"`, `"error"`},
		finalStatus: http.StatusBadRequest, maxCut: 1, // Gemini CLI only asks for the same reply again.
		// With no finish reason at all, Gemini CLI would treat the reply to a tool result as complete.
		retryEvent: `data: {"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}` + "\n\n",
	}
	Anthropic = &API{
		ID: "anthropic", Path: "/anthropic", name: "Anthropic",
		ImageTypes: []string{"image/png", "image/jpeg", "image/webp", "image/gif"},
		keyVars:    []string{"ANTHROPIC_API_KEY"}, keyHeader: "X-Api-Key",
		urlVar: "ANTHROPIC_BASE_URL", defaultURL: "https://api.anthropic.com",
		endpoints: regexp.MustCompile(`^/v1/messages(/count_tokens)?$`),
		request:   anthropicRequest(), withoutReasoning: anthropicWithoutReasoning,
		endWords:    []string{`"content_block_start"`, `"message_delta"`, `"message_stop"`, `"error"`},
		finalStatus: http.StatusFailedDependency, maxCut: 3, endsAtEvent: true, countPath: "/v1/messages/count_tokens",
	}

	apis = []*API{OpenAI, Google, Anthropic}
)

// APIByID returns nil for an id that is no provider's.
func APIByID(id string) *API {
	if i := slices.IndexFunc(apis, func(p *API) bool { return p.ID == id }); i >= 0 {
		return apis[i]
	}
	return nil
}

// PlaceholderKey is what a CLI holds in place of a key.
const PlaceholderKey = "berth-placeholder"
