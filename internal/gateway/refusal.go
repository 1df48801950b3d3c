package gateway

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/berth/berth/internal/fault"
)

const (
	maxRetries   = 4
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = time.Minute // The providers' rate limits go by the minute.
)

// The codes of a turn that has failed at the provider.
const (
	codeAuth        = "model_auth"
	codeQuota       = "model_quota"
	codeRateLimited = "model_rate_limited"
	codeUnavailable = "model_unavailable"
	codeError       = "model_error"
)

// A refusal is an attempt that brought no reply from the model.
type refusal struct {
	code      string
	status    int // zero if the provider was not reached
	message   string
	body      string
	temporary bool
	wait      *time.Duration // if the provider has asked for one
}

// unreachable is the refusal of a provider that has not answered.
func unreachable(err error, key string) *refusal {
	r := &refusal{code: codeUnavailable, message: redact(err.Error(), key), temporary: true}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		r.message, r.temporary = r.message+". For a private CA, set SSL_CERT_FILE on the server", false
	}
	return r
}

func readRefusal(resp *http.Response, key string) *refusal {
	raw, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	r := &refusal{status: resp.StatusCode, body: redact(string(raw), key)}
	var parsed struct { // the same for all three
		Error struct {
			Message string
			Details []struct{ RetryDelay string } // Google's RetryInfo
		}
	}
	_ = json.Unmarshal(raw, &parsed)
	excerpt := strings.ToValidUTF8(r.body[:min(len(r.body), 500)], "")
	r.message = cmp.Or(redact(parsed.Error.Message, key), strings.TrimSpace(excerpt), http.StatusText(r.status))
	r.code = classify(r.status, r.body)
	r.temporary = r.code == codeRateLimited || r.code == codeUnavailable
	if advice := resp.Header.Get("X-Should-Retry"); advice == "true" || advice == "false" {
		r.temporary = advice == "true"
	}
	waits := []string{resp.Header.Get("Retry-After-Ms") + "ms", resp.Header.Get("Retry-After") + "s"}
	if at, err := http.ParseTime(resp.Header.Get("Retry-After")); err == nil {
		waits = append(waits, max(time.Until(at), 0).String())
	}
	for _, detail := range parsed.Error.Details {
		if detail.RetryDelay != "" {
			waits = append(waits, detail.RetryDelay+"1s") // Google cuts off the fraction of a second.
		}
	}
	for _, text := range waits {
		if wait, err := time.ParseDuration(text); err == nil && wait >= 0 {
			r.wait = &wait
			break
		}
	}
	return r
}

// spent matches the errors of an account that has run out of credit, or of its
// quota for the day. Most come with the status of a rate limit, but waiting does not help.
var spent = regexp.MustCompile(`"(insufficient_quota|credit_balance_exhausted|\w+_spend_limit_(exceeded|reached)|billing_error)"` +
	`|credit balance is too low|spend(ing)? cap\b|"quotaId": ?"\w*PerDay|Quota exceeded[^"]*limit: 0\b`)

// classify returns the code for a provider's error.
func classify(status int, body string) string {
	switch {
	case status == http.StatusPaymentRequired || spent.MatchString(body):
		return codeQuota
	case status == http.StatusUnauthorized || status == http.StatusForbidden || strings.Contains(body, "API_KEY_INVALID"): // Google's is a 400.
		return codeAuth
	case status == http.StatusTooManyRequests:
		return codeRateLimited
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status >= 499: // 499 is Google's own cancelling.
		return codeUnavailable
	}
	return codeError
}

// redact removes the key, which some servers quote when they refuse it.
func redact(text, key string) string {
	if len(key) < 8 { // no secret, and likely to match innocent text
		return text
	}
	return strings.ReplaceAll(text, key, "[key]")
}

// backoff says whether to try again after an attempt, and when: as the provider
// asks, or else after a time that doubles, with some jitter.
func (r *refusal) backoff(attempt int) (delay time.Duration, again bool) {
	delay = firstBackoff << (attempt - 1)
	if delay += rand.N(delay / 4); r.wait != nil {
		delay = *r.wait
	}
	return delay, r.temporary && attempt <= maxRetries && delay <= maxBackoff
}

func (r *refusal) fault(p *Provider) error {
	what := fmt.Sprint("answered ", r.status)
	switch {
	case r.status == 0:
		what = "cannot be reached"
	case r.code == codeAuth:
		what = fmt.Sprintf("refused the key (%d)", r.status)
	case r.wait != nil && *r.wait > maxBackoff:
		what += fmt.Sprint(", and asks for a wait of ", r.wait.Round(time.Second))
	}
	return p.failure(r.code, what, r.message)
}

// failure words the error of a turn: what the provider did, and what it said.
func (p *Provider) failure(code, what, message string) error {
	return fault.Failed.New(code, "%s %s: %s.", p.name, what, strings.TrimSuffix(strings.TrimSpace(message), "."))
}

// writeTo gives the CLI a refusal that is final.
func (r *refusal) writeTo(w http.ResponseWriter, p *Provider) {
	if r.status == http.StatusBadRequest || r.status == http.StatusRequestEntityTooLarge {
		writeError(w, r.status, []byte(r.body)) // CLIs read these, for example to compact a history that is too long.
		return
	}
	// Gemini CLI retries at these words, whatever the status.
	refuse(w, p.finalStatus, strings.ReplaceAll(r.message, "Please retry in", "Wait"))
}

// refuse writes an error that each provider's SDK can read.
func refuse(w http.ResponseWriter, status int, message string) {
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
