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

// A database and a bucket are paired when the database's owner is the id in the bucket's marker object. While pairing is
// in progress, the owner has a prefix.
const (
	markerKey = "berth-id"
	pairing   = "pairing "
)

// Pair pairs a new database with a new bucket, and refuses a mismatched pair, since garbage collection deletes every
// object that the database does not know. Nodes may call it concurrently.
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
