package berth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/event"
)

// webhookTolerance is how far a request's timestamp may be from now. It bounds the time in which one can be replayed.
const webhookTolerance = 5 * time.Minute

// A WebhookPayload is the body of a request to a webhook.
type WebhookPayload struct {
	Type      string       `json:"type" doc:"The event's; or ping, which has no chat and no data."`
	Timestamp time.Time    `json:"timestamp" doc:"When it happened."`
	WebhookID string       `json:"webhook_id"`
	Chat      *WebhookChat `json:"chat,omitempty"`
	Event     *event.Event `json:"data,omitempty"`
}

// A WebhookChat is the chat that an event belongs to.
type WebhookChat struct {
	ID       string            `json:"id"`
	Metadata map[string]string `json:"metadata" doc:"As it is when the request is sent."`
}

// VerifyWebhook returns the payload of a request to a webhook, if the request was signed with its secret within the last
// five minutes. body must be the very bytes that came. A delivery can come twice, with the same webhook-id header.
func VerifyWebhook(secret string, header http.Header, body []byte) (WebhookPayload, error) {
	var payload WebhookPayload
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
	if err != nil || len(key) == 0 {
		return payload, errors.New("the webhook's secret is not one: it is whsec_ and then base64")
	}
	id, timestamp := header.Get("Webhook-Id"), header.Get("Webhook-Timestamp")
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	want := []byte("v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	if !slices.ContainsFunc(strings.Fields(header.Get("Webhook-Signature")), func(s string) bool { return hmac.Equal([]byte(s), want) }) {
		return payload, errors.New("the request's webhook-signature is missing or wrong")
	}
	if seconds, err := strconv.ParseInt(timestamp, 10, 64); err != nil || time.Since(time.Unix(seconds, 0)).Abs() > webhookTolerance {
		return payload, errors.New("the request's webhook-timestamp is over five minutes from now")
	}
	err = json.Unmarshal(body, &payload)
	return payload, err
}
