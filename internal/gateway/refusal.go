package gateway

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/berth/berth/internal/fault"
)

// A refusal is an attempt that brought no reply from the model.
type refusal struct {
	status     int // zero if the provider was not reached
	message    string
	body       string
	retryAfter string
}

func readRefusal(resp *http.Response, key string) *refusal {
	raw, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	r := &refusal{status: resp.StatusCode, body: redact(string(raw), key), retryAfter: resp.Header.Get("Retry-After")}
	var parsed struct{ Error struct{ Message string } } // the same for all three
	_ = json.Unmarshal(raw, &parsed)
	excerpt := strings.ToValidUTF8(r.body[:min(len(r.body), 500)], "")
	r.message = cmp.Or(redact(parsed.Error.Message, key), strings.TrimSpace(excerpt), http.StatusText(r.status))
	return r
}

// redact removes the key, which some servers quote when they refuse it.
func redact(text, key string) string {
	if len(key) < 8 { // no secret, and likely to match innocent text
		return text
	}
	return strings.ReplaceAll(text, key, "[key]")
}

func (r *refusal) badKey() bool {
	// Google answers an unknown key with 400.
	return r.status == http.StatusUnauthorized || r.status == http.StatusForbidden || strings.Contains(r.body, "API_KEY_INVALID")
}

func (r *refusal) temporary() bool {
	return r.status == 0 || r.status == http.StatusRequestTimeout || r.status == http.StatusTooManyRequests || r.status >= 500
}

func (r *refusal) fault(p *Provider) error {
	message := strings.TrimSuffix(r.message, ".")
	code := "model_error"
	switch {
	case r.status == 0:
		return fault.Failed.New("model_unavailable", "%s cannot be reached: %s.", p.name, message)
	case r.badKey():
		return fault.Failed.New("model_auth", "%s refused the key (%d): %s.", p.name, r.status, message)
	case r.status == http.StatusTooManyRequests:
		code = "model_rate_limited"
	case r.temporary():
		code = "model_unavailable"
	}
	return fault.Failed.New(code, "%s answered %d: %s.", p.name, r.status, message)
}

// writeTo gives the CLI a refusal that is final.
func (r *refusal) writeTo(w http.ResponseWriter, p *Provider) {
	w.Header().Set("X-Should-Retry", "false")
	if r.status == http.StatusBadRequest || r.status == http.StatusRequestEntityTooLarge {
		// CLIs read these, for example to compact a history that is too long.
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(r.status)
		_, _ = io.WriteString(w, r.body)
		return
	}
	refuse(w, p.finalStatus, r.message)
}

// refuse writes an error that each provider's SDK can read.
func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{
		"type":  "error",
		"error": map[string]string{"type": "invalid_request_error", "status": "INVALID_ARGUMENT", "message": message},
	})
}
