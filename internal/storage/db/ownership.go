package db

import (
	"context"
	"strings"
)

// Claim makes id the database's owner if it has none, and returns the owner. An empty id only reads the owner.
func (db *DB) Claim(ctx context.Context, id string) (owner string, _ error) {
	err := db.write(ctx, durable, func(t *tx) { t.exec(`UPDATE ownership SET owner = $1 WHERE owner = ''`, id) })
	if err != nil {
		return "", err
	}
	owners, err := query(ctx, db, scanString, `SELECT owner FROM ownership`)
	return strings.Join(owners, ""), err
}

// Transfer changes the database's owner to to, if it is still from.
func (db *DB) Transfer(ctx context.Context, from, to string) error {
	return db.write(ctx, durable, func(t *tx) { t.exec(`UPDATE ownership SET owner = $2 WHERE owner = $1`, from, to) })
}
