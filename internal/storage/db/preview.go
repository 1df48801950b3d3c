package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/base/fault"
)

// maxPreviews is how many a chat may have that have not expired.
const maxPreviews = 1000

// A Preview is the record of a link into a chat. Deleting it revokes the link.
type Preview struct {
	ID, ChatKey string
	Settings    json.RawMessage
	Expires     time.Time
}

// NoPreview returns the error for an id that no preview has.
func NoPreview(id string) error {
	return fault.NotFound.New("preview_not_found", "There is no preview %.80q.", id)
}

// CreatePreview stores one, and forgets those of its chat that have expired.
func (db *DB) CreatePreview(ctx context.Context, p Preview) error {
	var added bool
	err := db.write(ctx, quick, func(t *tx) {
		t.exec(`DELETE FROM previews WHERE chat_key = $1 AND expires_at <= $2`, p.ChatKey, Now().UnixMilli())
		added = t.exec(`INSERT INTO previews (id, tenant, chat_key, settings, created_at, expires_at) SELECT $1, $2, $3, $4, $5, $6
			WHERE (SELECT COUNT(*) FROM previews WHERE chat_key = $3) < $7`,
			p.ID, t.tenant(), p.ChatKey, string(p.Settings), Now().UnixMilli(), p.Expires.UnixMilli(), maxPreviews) > 0
	})
	if err == nil && !added {
		return fault.Busy.New("rate_limit", "This chat is at its limit of %d previews. Revoke some, or wait until they expire.", maxPreviews)
	}
	return onForeignKey(err, ErrChatDeleted)
}

func (db *DB) previews(ctx context.Context, clauses string, arg string) ([]Preview, error) {
	return query(ctx, db, func(rows *sql.Rows, p *Preview) error {
		return rows.Scan(&p.ID, &p.ChatKey, asJSON{&p.Settings}, millis{&p.Expires})
	}, `SELECT id, chat_key, settings, expires_at FROM previews WHERE expires_at > $1 AND `+clauses, Now().UnixMilli(), arg)
}

// Preview returns one of any tenant's, unless it has expired.
func (db *DB) Preview(ctx context.Context, id string) (Preview, error) {
	list, err := db.previews(ctx, `id = $2`, id)
	return first(list, err, NoPreview(id))
}

// Previews returns those of a chat that have not expired, oldest first.
func (db *DB) Previews(ctx context.Context, chatKey string) ([]Preview, error) {
	return db.previews(ctx, `chat_key = $2 ORDER BY created_at, id`, chatKey)
}

// DeletePreview deletes one of a chat's. It is durable.
func (db *DB) DeletePreview(ctx context.Context, chatKey, id string) error {
	var found bool
	err := db.write(ctx, durable, func(t *tx) { found = t.exec(`DELETE FROM previews WHERE chat_key = $1 AND id = $2`, chatKey, id) > 0 })
	if err == nil && !found {
		return NoPreview(id)
	}
	return err
}
