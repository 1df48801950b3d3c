package db

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/berth/berth/internal/base/fault"
)

// keptDeliveries is how many deliveries that have ended stay in a webhook's log.
const keptDeliveries = 1000

// DeliveryStatus says how far a delivery has come.
type DeliveryStatus string

// The states of a delivery.
const (
	Pending   DeliveryStatus = "pending"
	Delivered DeliveryStatus = "delivered"
	GivenUp   DeliveryStatus = "failed"
)

// A Delivery is one event, or a ping, on its way to one webhook.
type Delivery struct {
	ID, WebhookID   string
	ChatKey, ChatID string // empty for a ping
	Seq             int64
	Type            string
	Size            int64 // of its event, in bytes
	CreatedAt       time.Time

	Status   DeliveryStatus
	Due      time.Time // of the next attempt, while it is pending
	Attempts int

	// The latest attempt.
	AttemptedAt    time.Time
	ResponseStatus int    // zero if no reply came
	Error          string // empty if it succeeded
}

const selectDeliveries = `SELECT id, webhook_id, COALESCE(chat_key, ''), COALESCE((SELECT id FROM chats WHERE chat_key = d.chat_key), ''),
	seq, type, COALESCE((SELECT octet_length(data) FROM events WHERE chat_key = d.chat_key AND seq = d.seq), 0),
	created_at, status, due_at, attempts, attempted_at, response_status, error FROM deliveries d WHERE webhook_id = $1 `

func scanDelivery(rows *sql.Rows, d *Delivery) error {
	return rows.Scan(&d.ID, &d.WebhookID, &d.ChatKey, &d.ChatID, &d.Seq, &d.Type, &d.Size,
		millis{&d.CreatedAt}, &d.Status, millis{&d.Due}, &d.Attempts, millis{&d.AttemptedAt}, &d.ResponseStatus, &d.Error)
}

// Delivery returns one of a webhook's deliveries.
func (db *DB) Delivery(ctx context.Context, webhookID, id string) (Delivery, error) {
	list, err := query(ctx, db, scanDelivery, selectDeliveries+`AND id = $2`, webhookID, id)
	return first(list, err, fault.NotFound.New("delivery_not_found", "The webhook's log has no delivery %.80q.", id))
}

// Deliveries returns a page of a webhook's deliveries, newest first. before, if set, is the last id of the previous page.
func (db *DB) Deliveries(ctx context.Context, webhookID, before string, limit int) ([]Delivery, error) {
	return query(ctx, db, scanDelivery, selectDeliveries+`AND id < $2 ORDER BY id DESC LIMIT $3`, webhookID, cmp.Or(before, "z"), limit)
}

// DueWebhooks returns the webhooks of all tenants that have a delivery due.
func (db *DB) DueWebhooks(ctx context.Context, now time.Time) ([]Webhook, error) {
	return query(ctx, db, scanWebhook, selectWebhooks+`w WHERE EXISTS (
		SELECT 1 FROM deliveries WHERE webhook_id = w.id AND status = 'pending' AND due_at <= $1)`, now.UnixMilli())
}

// DueDeliveries returns those of a webhook's deliveries that have been due for longest, and that no other node has claimed.
// node is the caller's fence, or zero on a single machine.
func (db *DB) DueDeliveries(ctx context.Context, webhookID string, now time.Time, node int64, limit int) ([]Delivery, error) {
	return query(ctx, db, scanDelivery, selectDeliveries+`AND status = 'pending' AND due_at <= $2 AND (node IS NULL OR node = $3)
		ORDER BY due_at LIMIT $4`, webhookID, now.UnixMilli(), node, limit)
}

// NextDue returns the first time after now at which a delivery is due, or the zero time.
func (db *DB) NextDue(ctx context.Context, now time.Time) (time.Time, error) {
	times, err := query(ctx, db, func(rows *sql.Rows, t *time.Time) error { return rows.Scan(millis{t}) },
		`SELECT due_at FROM deliveries WHERE status = 'pending' AND due_at > $1 ORDER BY due_at LIMIT 1`, now.UnixMilli())
	return first(times, err, nil)
}

// ClaimDelivery reserves the next attempt at d for a node, unless another has claimed or made it since d was read.
// A claim lasts until the attempt is recorded, or the node's lease ends.
func (db *DB) ClaimDelivery(ctx context.Context, d Delivery, node int64) (claimed bool, err error) {
	err = db.write(ctx, additive, func(t *tx) {
		claimed = t.exec(`UPDATE deliveries SET node = NULLIF(CAST($3 AS BIGINT), 0)
			WHERE id = $1 AND attempts = $2 AND status = 'pending' AND (node IS NULL OR node = $3)`, d.ID, d.Attempts, node) > 0
	})
	return claimed && err == nil, err
}

// RecordAttempt stores d as an attempt has left it, and ends its claim. If d has ended, it trims the webhook's log.
func (db *DB) RecordAttempt(ctx context.Context, d Delivery) error {
	return db.write(ctx, additive, func(t *tx) {
		t.exec(`UPDATE deliveries SET node = NULL, status = $2, due_at = $3, attempts = $4, attempted_at = $5, response_status = $6, error = $7 WHERE id = $1`,
			d.ID, string(d.Status), toMillis(d.Due), d.Attempts, toMillis(d.AttemptedAt), d.ResponseStatus, d.Error)
		if d.Status != Pending {
			t.exec(`DELETE FROM deliveries WHERE webhook_id = $1 AND status <> 'pending' AND id <= (
				SELECT id FROM deliveries WHERE webhook_id = $1 AND status <> 'pending' ORDER BY id DESC LIMIT 1 OFFSET $2)`, d.WebhookID, keptDeliveries)
		}
	})
}

// GiveUpDeliveries ends, with a reason, those of a webhook's deliveries that have been due since before a time.
func (db *DB) GiveUpDeliveries(ctx context.Context, webhookID string, dueBefore time.Time, reason string) error {
	return db.write(ctx, additive, func(t *tx) {
		t.exec(`UPDATE deliveries SET status = 'failed', due_at = 0, response_status = 0, error = $3
			WHERE webhook_id = $1 AND status = 'pending' AND due_at < $2 AND node IS NULL`, webhookID, dueBefore.UnixMilli(), reason)
	})
}

// EventOf returns the JSON of the event that a delivery is for, and its chat's metadata as it is now.
func (db *DB) EventOf(ctx context.Context, d Delivery) (data []byte, metadata map[string]string, err error) {
	// In this order, since a chat that is deleted in between must not look like one with no metadata.
	if metadata, err = queryMap(ctx, db, `SELECT name, value FROM chat_metadata WHERE chat_key = $1`, d.ChatKey); err != nil {
		return nil, nil, err
	}
	e, err := db.Event(ctx, d.ChatKey, d.Seq)
	return e.JSON, metadata, err
}
