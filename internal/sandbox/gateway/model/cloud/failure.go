package cloud

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
)

// A failure is a cloud's error, with the status that the plain API would give it.
type failure struct {
	status  int
	message string
	code    string // OpenAI's, such as "content_filter"
	wait    string // the seconds that the body says to wait
}

// unknownModel refuses a name that is not a model's, or not one that a sandbox may choose.
func unknownModel(name, example string) *failure {
	return &failure{status: http.StatusNotFound, message: "unknown model " + quote(name[:min(len(name), 80)]) +
		": name one such as " + example + ", or list it in the provider's models"}
}

// errorNames has Anthropic's type and Google's name for a status.
var errorNames = map[int][2]string{
	400: {"invalid_request_error", "INVALID_ARGUMENT"},
	401: {"authentication_error", "UNAUTHENTICATED"},
	403: {"permission_error", "PERMISSION_DENIED"},
	404: {"not_found_error", "NOT_FOUND"},
	413: {"request_too_large", "INVALID_ARGUMENT"},
	429: {"rate_limit_error", "RESOURCE_EXHAUSTED"},
	500: {"api_error", "INTERNAL"},
	503: {"overloaded_error", "UNAVAILABLE"},
	504: {"timeout_error", "DEADLINE_EXCEEDED"},
	529: {"overloaded_error", "UNAVAILABLE"},
}

// statusOfType returns the status for one of Anthropic's types of error.
func statusOfType(kind string) (found int) {
	for status, names := range errorNames {
		if names[0] == kind {
			found = max(found, status)
		}
	}
	return found
}

// tooLong matches Bedrock's and Vertex's own words for a prompt that the context cannot hold.
var tooLong = regexp.MustCompile(`Input is too long|input token count is \d+ but`)

// object returns the error with the fields that each of the three APIs has.
func (f *failure) object(c *call) map[string]any {
	names := cmp.Or(errorNames[f.status], errorNames[f.status/100*100], errorNames[http.StatusBadRequest])
	message := cmp.Or(c.hide(f.message), http.StatusText(f.status))
	if tooLong.MatchString(message) {
		message = "prompt is too long: " + message // by which the gateway and Claude Code know it
	}
	object := map[string]any{"type": names[0], "status": names[1], "code": f.status, "message": message}
	if f.code != "" {
		object["code"] = f.code
	}
	return object
}

func (f *failure) body(c *call) []byte {
	body, _ := json.Marshal(map[string]any{"type": "error", "error": f.object(c)})
	return body
}

// event returns the failure as the end of a stream.
func (f *failure) event(c *call) []byte { return newEvent("error", f.body(c)) }

// response returns the failure as a reply. It keeps the cloud's header, if there was one, for its advice on when to retry.
func (f *failure) response(c *call, header http.Header) *http.Response {
	if header == nil {
		header = make(http.Header)
	}
	if f.wait != "" && header.Get("Retry-After") == "" {
		header.Set("Retry-After", f.wait)
	}
	resp := &http.Response{StatusCode: f.status, Header: header, Request: c.Request}
	replaceBody(resp, "application/json", io.NopCloser(bytes.NewReader(f.body(c))))
	return resp
}

var (
	// account matches what names an account or a part of one.
	account = regexp.MustCompile(`arn:aws[\w-]*:[^\s"',]*[\w*]|\b\d{12}\b|\b(?:AKIA|ASIA|AROA)[A-Z0-9]{12,}` + // at AWS
		`|(?i:/subscriptions/[^\s"']+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)|[\w-]+\.(?:openai|cognitiveservices|services\.ai)\.azure\.\w+` + // at Azure
		`|(?i:(projects/|project_number:|project=|project #|consumer ')[\w.:-]*\w|(project '?)\d+)` + // at Google
		`|[\w.+#-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}`) // a user or a service account
	// signedText is the end of AWS's error for a wrong signature, which quotes every header.
	signedText = regexp.MustCompile(`(?s)\s*The Canonical String.*`)
)

// hide removes from a cloud's words the call's credentials, and what names the account. Tenants and sandboxes read them.
func (c *call) hide(text string) string {
	text = account.ReplaceAllString(c.hideSecrets(text), "$1$2[account]")
	if c.project != "" {
		text = regexp.MustCompile(`\b`+regexp.QuoteMeta(c.project)+`\b`).ReplaceAllLiteralString(text, "[account]")
	}
	return text
}

func (c *call) hideSecrets(text string) string {
	for _, secret := range c.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[key]")
		}
	}
	return signedText.ReplaceAllString(text, "")
}

// A hiddenError has a message that is fit for a tenant.
type hiddenError struct {
	cause   error
	message string
}

func (e hiddenError) Error() string { return e.message }
func (e hiddenError) Unwrap() error { return e.cause }
