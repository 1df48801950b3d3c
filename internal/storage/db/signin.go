package db

import (
	"context"
	"time"
)

// CreateSignIn stores the hash of a link's code, and forgets what has expired.
func (db *DB) CreateSignIn(ctx context.Context, hash, keyID string, expires time.Time) error {
	return db.write(ctx, quick, func(t *tx) {
		t.exec(`DELETE FROM sign_ins WHERE expires_at < $1`, Now().UnixMilli())
		t.exec(`INSERT INTO sign_ins (hash, tenant, key_id, opened, expires_at) VALUES ($1, $2, $3, FALSE, $4)`, hash, t.tenant(), keyID, expires.UnixMilli())
	})
}

// OpenSignIn exchanges a sign-in link for a token, and reports whether the link was still valid. It is durable.
func (db *DB) OpenSignIn(ctx context.Context, linkHash, tokenHash string, expires time.Time) (opened bool, err error) {
	err = db.write(ctx, durable, func(t *tx) {
		opened = t.exec(`UPDATE sign_ins SET hash = $2, opened = TRUE, expires_at = $3 WHERE hash = $1 AND NOT opened AND expires_at > $4`,
			linkHash, tokenHash, expires.UnixMilli(), Now().UnixMilli()) > 0
	})
	return opened && err == nil, err
}

// SignedIn returns the id of the key that a token stands for.
func (db *DB) SignedIn(ctx context.Context, hash string) (keyID string, _ error) {
	list, err := query(ctx, db, scanString, `SELECT key_id FROM sign_ins WHERE hash = $1 AND opened AND expires_at > $2`, hash, Now().UnixMilli())
	return first(list, err, noKey(""))
}

// DeleteSignIn ends a token. It is durable.
func (db *DB) DeleteSignIn(ctx context.Context, hash string) error {
	return db.write(ctx, durable, func(t *tx) { t.exec(`DELETE FROM sign_ins WHERE hash = $1`, hash) })
}
