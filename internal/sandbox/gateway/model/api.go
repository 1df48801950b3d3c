package model

import (
	"net/http"
	"slices"
)

// An API is what one maker's servers speak, and others' after them.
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
	protocols  []*protocol
	// finalStatus is an HTTP status that the provider's CLI does not retry. Claude Code retries a 401 for three minutes,
	// and a 400 in a dozen variations.
	finalStatus int
	// maxCut is how many replies in a row may end early. Each is billed, and the CLI would otherwise keep retrying.
	maxCut    int
	countPath string // see [call.countTokens]
}

// The APIs.
var (
	OpenAI = &API{
		ID: "openai", Path: "/openai/v1", name: "OpenAI",
		ImageTypes: []string{"image/png", "image/jpeg", "image/webp", "image/gif"},
		keyVars:    []string{"CODEX_API_KEY", "OPENAI_API_KEY"}, keyHeader: "Authorization",
		urlVar: "OPENAI_BASE_URL", defaultURL: "https://api.openai.com/v1",
		protocols:   []*protocol{responses, completions},
		finalStatus: http.StatusBadRequest, maxCut: 3, countPath: "/messages/count_tokens",
	}
	Google = &API{
		ID: "google", Path: "/google", name: "Google",
		ImageTypes: []string{"image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"},
		keyVars:    []string{"GEMINI_API_KEY"}, keyHeader: "X-Goog-Api-Key",
		urlVar: "GOOGLE_GEMINI_BASE_URL", defaultURL: "https://generativelanguage.googleapis.com",
		protocols:   []*protocol{generateContent},
		finalStatus: http.StatusBadRequest, maxCut: 1, // Gemini CLI only asks for the same reply again.
	}
	Anthropic = &API{
		ID: "anthropic", Path: "/anthropic", name: "Anthropic",
		ImageTypes: []string{"image/png", "image/jpeg", "image/webp", "image/gif"},
		keyVars:    []string{"ANTHROPIC_API_KEY"}, keyHeader: "X-Api-Key",
		urlVar: "ANTHROPIC_BASE_URL", defaultURL: "https://api.anthropic.com",
		protocols:   []*protocol{messages},
		finalStatus: http.StatusFailedDependency, maxCut: 3, countPath: "/v1/messages/count_tokens",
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
