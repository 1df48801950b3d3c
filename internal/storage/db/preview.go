package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/base/fault"
)

// maxPreviews is how many a holder may have that have not expired.
const maxPreviews = 1000

// A Preview is the record of a link into a sandbox. Deleting it revokes the link.
type Preview struct {
	ID       string
	Settings json.RawMessage
	Expires  time.Time
}

// A PreviewHolder is a chat or, with no ChatKey, a plain sandbox. Its previews are deleted with it.
type PreviewHolder struct{ ChatKey, SandboxID string }

// place returns where a holder's previews are stored.
func (h PreviewHolder) place() (table, column, key string) {
	if h.ChatKey != "" {
		return "previews", "chat_key", h.ChatKey
	}
	return "sandbox_previews", "sandbox_id", h.SandboxID
}

// NoPreview returns the error for an id that no preview has.
func NoPreview(id string) error {
	return fault.NotFound.New("preview_not_found", "There is no preview %.80q.", id)
}

// CreatePreview stores one, and forgets those of its holder that have expired.
func (db *DB) CreatePreview(ctx context.Context, of PreviewHolder, p Preview) error {
	table, column, key := of.place()
	var added bool
	err := db.write(ctx, quick, func(t *tx) {
		t.exec(`DELETE FROM `+table+` WHERE `+column+` = $1 AND expires_at <= $2`, key, Now().UnixMilli())
		added = t.exec(`INSERT INTO `+table+` (id, tenant, `+column+`, settings, created_at, expires_at) SELECT $1, $2, $3, $4, $5, $6
			WHERE (SELECT COUNT(*) FROM `+table+` WHERE `+column+` = $3) < $7`,
			p.ID, t.tenant(), key, string(p.Settings), Now().UnixMilli(), p.Expires.UnixMilli(), maxPreviews) > 0
	})
	if err == nil && !added {
		return fault.Busy.New("rate_limit", "This chat or sandbox is at its limit of %d previews. Revoke some, or wait until they expire.", maxPreviews)
	}
	if of.ChatKey == "" {
		return onForeignKey(err, noSandbox(of.SandboxID))
	}
	return onForeignKey(err, ErrChatDeleted)
}

const selectPreviews = `SELECT id, settings, expires_at FROM `

func scanPreview(rows *sql.Rows, p *Preview) error {
	return rows.Scan(&p.ID, asJSON{&p.Settings}, millis{&p.Expires})
}

// Preview returns one of any tenant's, unless it has expired.
func (db *DB) Preview(ctx context.Context, id string) (Preview, error) {
	const where = ` WHERE id = $1 AND expires_at > $2`
	list, err := query(ctx, db, scanPreview, selectPreviews+`previews`+where+` UNION ALL `+selectPreviews+`sandbox_previews`+where, id, Now().UnixMilli())
	return first(list, err, NoPreview(id))
}

// Previews returns those of a holder that have not expired, oldest first.
func (db *DB) Previews(ctx context.Context, of PreviewHolder) ([]Preview, error) {
	table, column, key := of.place()
	return query(ctx, db, scanPreview, selectPreviews+table+` WHERE `+column+` = $1 AND expires_at > $2 ORDER BY created_at, id`, key, Now().UnixMilli())
}

// DeletePreview deletes one of a holder's. It is durable.
func (db *DB) DeletePreview(ctx context.Context, of PreviewHolder, id string) error {
	table, column, key := of.place()
	var found bool
	err := db.write(ctx, durable, func(t *tx) { found = t.exec(`DELETE FROM `+table+` WHERE `+column+` = $1 AND id = $2`, key, id) > 0 })
	if err == nil && !found {
		return NoPreview(id)
	}
	return err
}
