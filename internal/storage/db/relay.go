package db

import (
	"context"
	"database/sql"
	"time"
)

// A RelaySession maps the credential pair of a browser relay to its chat. Only a cluster stores these.
type RelaySession struct {
	Hash                    string // of the pair
	Tenant, ChatID, ChatKey string
	Issuer                  string
}

// SaveRelaySession binds a pair's hash to one of the tenant's chats until a time. It reports false if another tenant has that pair.
func (db *DB) SaveRelaySession(ctx context.Context, hash, chatKey, issuer string, until time.Time) (saved bool, err error) {
	err = db.write(ctx, additive, func(t *tx) {
		t.exec(`DELETE FROM relay_sessions WHERE (chat_key = $1 OR hash = $2) AND expires_at < $3`, chatKey, hash, Now().UnixMilli())
		saved = t.exec(`INSERT INTO relay_sessions AS r (hash, tenant, chat_key, expires_at, issuer) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (hash) DO UPDATE SET chat_key = $3, expires_at = $4, issuer = $5 WHERE r.tenant = $2`, hash, t.tenant(), chatKey, until.UnixMilli(), issuer) > 0
	})
	return saved, onForeignKey(err, ErrChatDeleted)
}

// UseRelaySessions returns the unexpired sessions among hashes. It extends each to lifetime from now, unless nine tenths
// of that remain. It needs PostgreSQL.
func (db *DB) UseRelaySessions(ctx context.Context, hashes []string, lifetime time.Duration) ([]RelaySession, error) {
	var due []string
	now := Now()
	list, err := query(ctx, db, func(rows *sql.Rows, s *RelaySession) error {
		var expires time.Time
		err := rows.Scan(&s.Hash, &s.Tenant, &s.ChatID, &s.ChatKey, &s.Issuer, millis{&expires})
		if expires.Sub(now) < lifetime-lifetime/10 {
			due = append(due, s.Hash)
		}
		return err
	}, `SELECT hash, r.tenant, id, chat_key, issuer, expires_at FROM relay_sessions r JOIN chats USING (chat_key) WHERE hash = ANY($1) AND expires_at > $2`, hashes, now.UnixMilli())
	if err != nil || due == nil {
		return list, err
	}
	return list, db.write(ctx, additive, func(t *tx) {
		t.exec(`UPDATE relay_sessions SET expires_at = $2 WHERE hash = ANY($1)`, due, now.Add(lifetime).UnixMilli())
	})
}
