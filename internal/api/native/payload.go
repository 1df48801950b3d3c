package native

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/webhook"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/storage/db"
)

// WebhookPayloads returns what writes the bodies that webhooks are sent. ownURL is where the server listens.
func WebhookPayloads(links api.Links, ownURL string) webhook.Render {
	return func(w db.Webhook, d db.Delivery, subject webhook.Subject) ([]byte, error) {
		payload := berth.WebhookPayload{Type: d.Type, Timestamp: d.CreatedAt, WebhookID: w.ID}
		if subject.Event != nil {
			var e event.Event
			if err := e.UnmarshalJSON(subject.Event); err != nil {
				return nil, err
			}
			if artifact, ok := e.Data.(event.Artifact); ok {
				artifact.URL = cmp.Or(links.PublicURL, w.Origin, ownURL) + links.SignedPath(account.WebhookIssuer(w.ID), artifact.URL, links.LinkLifetime)
				e.Data = artifact
			}
			payload.Timestamp, payload.Chat, payload.Event = e.Time, &berth.WebhookChat{ID: d.ChatID, Metadata: subject.Metadata}, &e
		}
		var body bytes.Buffer
		enc := json.NewEncoder(&body)
		enc.SetEscapeHTML(false)
		err := enc.Encode(payload)
		return bytes.TrimSpace(body.Bytes()), err
	}
}
