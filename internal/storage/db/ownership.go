package db

import (
	"context"
	"strings"
)

// Claim makes id the owner of a database that has none, unless it is empty. It returns the owner.
func (db *DB) Claim(ctx context.Context, id string) (owner string, _ error) {
	err := db.write(ctx, durable, func(t *tx) { t.exec(`UPDATE ownership SET owner = $1 WHERE owner = ''`, id) })
	if err != nil {
		return "", err
	}
	owners, err := query(ctx, db, scanString, `SELECT owner FROM ownership`)
	return strings.Join(owners, ""), err
}

// Transfer gives the database to another owner, if it is still from's.
func (db *DB) Transfer(ctx context.Context, from, to string) error {
	return db.write(ctx, durable, func(t *tx) { t.exec(`UPDATE ownership SET owner = $2 WHERE owner = $1`, from, to) })
}
