package model

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
)

// The codes of a turn that has failed at the provider.
const (
	CodeAuth        = "model_auth"
	codeQuota       = "model_quota"
	codeRateLimited = "model_rate_limited"
	CodeUnavailable = "model_unavailable"
	// CodeRefused is the code of a request or reply that the provider rejects permanently.
	CodeRefused = "model_error"
)

// An Error says why a call brought no whole reply. It wraps the [fault.Error] that the client is shown.
type Error struct {
	// Finish is set if the provider cut the reply short or refused it.
	Finish event.FinishReason
	// Rejected means that the request's content is the cause, so a request with another history may succeed.
	Rejected bool
	// Overflow means that the request was rejected for its size.
	Overflow bool

	fault *fault.Error
}

func (e *Error) Error() string { return e.fault.Message }

func (e *Error) Unwrap() error { return e.fault }

// Overflow returns the error of a request that was too large to be sent at all.
func Overflow(message string) error {
	return &Error{Rejected: true, Overflow: true, fault: fault.Failed.New(CodeRefused, "%s", message)}
}

// A refusal is an attempt that brought no whole reply from the model.
type refusal struct {
	code      string
	what      string // what the provider did, as in "answered 500"
	message   string // the provider's own message
	status    int    // zero if the provider was not reached, or had begun a reply
	body      string
	finish    event.FinishReason
	temporary bool
	advice    advice
}

// unreachable is the refusal of a provider that has not answered.
func unreachable(err error, redact func(string) string) *refusal {
	r := &refusal{code: CodeUnavailable, what: "cannot be reached", message: redact(err.Error()), temporary: true}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		r.message, r.temporary = r.message+". For a private CA, set SSL_CERT_FILE on the server", false
	}
	return r
}

// newRefusal describes an error that the provider has sent, with a status or inside a stream.
func newRefusal(status int, body, message string) *refusal {
	r := &refusal{code: classify(status, body), message: message, body: body}
	r.temporary = r.code == codeRateLimited || r.code == CodeUnavailable
	if r.code == CodeRefused && filtered.MatchString(body) {
		r.finish = event.ContentFilter
	}
	return r
}

func readRefusal(resp *http.Response, redact func(string) string) *refusal {
	raw, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	var parsed struct{ Error struct{ Message string } } // the same for all three
	_ = json.Unmarshal(raw, &parsed)
	body := redact(string(raw))
	excerpt := strings.ToValidUTF8(body[:min(len(body), 500)], "")
	r := newRefusal(resp.StatusCode, body, cmp.Or(redact(parsed.Error.Message), strings.TrimSpace(excerpt), http.StatusText(resp.StatusCode)))
	r.status, r.what, r.advice = resp.StatusCode, fmt.Sprint("answered ", resp.StatusCode), readAdvice(resp.StatusCode, resp.Header, body)
	if r.code == CodeAuth {
		r.what = fmt.Sprintf("refused the key (%d)", r.status)
	}
	if should := resp.Header.Get("X-Should-Retry"); should == "true" || should == "false" {
		r.temporary = should == "true"
	}
	return r
}

// The providers' words for errors whose status misleads or says too little.
var (
	// spent matches an account that has run out of credit, reached its spending cap, or used its daily quota.
	spent = regexp.MustCompile(`"(insufficient_quota|credit_balance_exhausted|\w+_spend_limit_(exceeded|reached)|billing_error|billing_hard_limit_reached)"` +
		`|credit balance is too low|spend(ing)? (cap|limit)\b|reached your specified [\w ]*usage limits|"quotaId": ?"\w*PerDay|Quota exceeded[^"]*limit: 0\b`)
	// oversized matches a request that exceeds the model's context, or by itself exceeds a per-minute limit.
	oversized = regexp.MustCompile(`"(context_length_exceeded|request_too_large|exceed_context_size_error|string_above_max_length)"` +
		`|(?i:prompt is too long|range of input length|exceeds? (the )?(available )?context|maximum context length|input token count[^"]*exceeds|request too large for)`)
	// filtered matches a prompt that breaks the provider's content policy.
	filtered = regexp.MustCompile(`"code": ?"(invalid_prompt|content_filter|content_policy_violation|\w+_policy)"|blocked by content filtering|(input|prompt) was flagged`)
	// unreadable matches llama.cpp's 500 for a history that it cannot parse.
	unreadable = regexp.MustCompile(`input is not supported|Failed to parse tool call`)
)

// classify returns the code for a provider's error.
func classify(status int, body string) string {
	switch {
	case status == http.StatusPaymentRequired || spent.MatchString(body):
		return codeQuota
	case oversized.MatchString(body) || filtered.MatchString(body) || unreadable.MatchString(body):
		return CodeRefused
	case status == http.StatusUnauthorized || status == http.StatusForbidden || strings.Contains(body, "API_KEY_INVALID"): // Google's is a 400.
		return CodeAuth
	case status == http.StatusTooManyRequests:
		return codeRateLimited
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status >= 499: // Google sends 499 when it cancels a request itself.
		return CodeUnavailable
	}
	return CodeRefused
}

// misdirected reports a redirect, or an unknown model or route, which is refused whatever the request holds.
func (r *refusal) misdirected() bool {
	return r.status/100 == 3 || r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed
}

// err returns the turn's error, with what the provider did and what it said.
func (r *refusal) err(p *Provider) error {
	rejected := r.code == CodeRefused && r.finish != event.Length && !r.misdirected()
	return &Error{
		Finish: r.finish, Rejected: rejected,
		Overflow: rejected && (r.status == http.StatusRequestEntityTooLarge || oversized.MatchString(r.body)),
		fault:    fault.Failed.New(r.code, "%s %s: %s.", p.title(), r.what, strings.TrimSuffix(strings.TrimSpace(r.message), ".")),
	}
}

// refuse gives the CLI a refusal that is final.
func (c *call) refuse(w http.ResponseWriter, r *refusal) {
	switch {
	case r.code == CodeRefused && r.finish == "" && (r.status == http.StatusBadRequest || r.status == http.StatusRequestEntityTooLarge):
		writeError(w, r.status, []byte(r.body)) // CLIs read these, for example to compact a history that is too long.
	case c.protocol == completions && r.code != CodeRefused && r.code != CodeAuth:
		// OpenCode retries at any of dozens of words for an outage or a limit, whatever the status.
		Refuse(w, c.API.finalStatus, "berth: the model call has failed for good, and the turn's error says why")
	default: // So does Gemini CLI, at these.
		Refuse(w, c.API.finalStatus, strings.ReplaceAll(r.message, "Please retry in", "Wait"))
	}
}

// Refuse writes an error that each provider's SDK can read.
func Refuse(w http.ResponseWriter, status int, message string) {
	body, _ := json.Marshal(map[string]any{
		"type":  "error",
		"error": map[string]string{"type": "invalid_request_error", "status": "INVALID_ARGUMENT", "message": message},
	})
	writeError(w, status, body)
}

func writeError(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Should-Retry", "false")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
