package pack

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/object/bucket"
)

// A database and a bucket belong together when the database's owner is the id
// in the bucket's marker. While that is being arranged, the owner has a prefix.
const (
	markerKey = "berth-id"
	pairing   = "pairing "
)

// Pair makes a new database and a new bucket each other's, and refuses any two
// that are not: collection deletes what the database does not know. Nodes may call it at once.
func Pair(ctx context.Context, database *db.DB, b *bucket.Bucket) error {
	marker, err := Marker(ctx, b)
	if err != nil {
		return err
	}
	var claim string
	if marker == "" {
		claim = pairing + ident.New("bucket")
	}
	owner, err := database.Claim(ctx, claim)
	if err != nil {
		return err
	}
	id, unfinished := strings.CutPrefix(owner, pairing)
	if unfinished {
		if err := Mark(ctx, b, id); err != nil {
			return err
		}
		return database.Transfer(ctx, owner, id)
	}
	if marker, err = Marker(ctx, b); err != nil || marker == id && id != "" { // Another node may have just written it.
		return err
	}
	if owner != "" && !strings.HasPrefix(owner, "bucket_") {
		return errors.New("the database has a single machine's data: run berth migrate to its end first")
	}
	return notPaired(b)
}

// Marker returns the id that a bucket has been marked with, or "".
func Marker(ctx context.Context, b *bucket.Bucket) (string, error) {
	id, err := b.Get(ctx, markerKey)
	if errors.Is(err, bucket.ErrNotFound) {
		err = nil
	}
	return string(id), err
}

// Mark gives a bucket an id, and refuses one that has another.
func Mark(ctx context.Context, b *bucket.Bucket, id string) error {
	marker, err := Marker(ctx, b)
	if err == nil && marker == "" {
		if err = b.Create(ctx, markerKey, []byte(id)); err == nil {
			marker, err = Marker(ctx, b)
		}
	}
	if err == nil && marker != id {
		return notPaired(b)
	}
	return err
}

func notPaired(b *bucket.Bucket) error {
	return fmt.Errorf("%s does not belong with the database that BERTH_DATABASE_URL names", b)
}

// Ping reports whether the bucket can be read.
func (s *Store) Ping(ctx context.Context) error { return s.bucket.Ping(ctx, markerKey) }
