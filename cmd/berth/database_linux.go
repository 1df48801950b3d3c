package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/berth/berth/internal/datadir"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/store"
)

// openDatabase opens the one that belongs with the data directory, and no other:
// a server deletes the layers and sandboxes that its database does not know.
func openDatabase(ctx context.Context, dir datadir.Dir) (*store.DB, error) {
	url, file, claim := variable("BERTH_DATABASE_URL"), dir.Join(snapshot.DatabaseFile), dir.DatabaseClaim()
	switch _, err := os.Stat(file); {
	case clustered() && url == "":
		return nil, errors.New("BERTH_BLOB_URL needs BERTH_DATABASE_URL: a cluster keeps its chats in PostgreSQL")
	case clustered() && (err == nil || claim != ""):
		return nil, fmt.Errorf("the data directory %s has a single machine's data: unset BERTH_BLOB_URL, or copy the data with berth migrate and give this node a new directory", dir)
	case clustered():
		return openClusterDatabase(ctx, url)
	case url == "" && claim == "":
		return store.Open(ctx, file)
	case url == "":
		return nil, fmt.Errorf("the data directory %s has its chats in PostgreSQL: set BERTH_DATABASE_URL", dir)
	case err == nil:
		return nil, fmt.Errorf("the data directory %s has its chats in SQLite: unset BERTH_DATABASE_URL, or choose a new directory", dir)
	}
	db, err := openPostgres(ctx, url)
	if err != nil {
		return nil, err
	}
	var fresh string
	if claim == "" {
		fresh = ident.New("dir")
	}
	owner, err := db.Claim(ctx, fresh)
	if err == nil && owner != cmp.Or(claim, fresh) {
		err = fmt.Errorf("BERTH_DATABASE_URL names a database that does not belong with the data directory %s", dir)
	}
	if err == nil && claim == "" {
		err = dir.SetDatabaseClaim(owner)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// openClusterDatabase opens the one that belongs with the bucket, and no other.
func openClusterDatabase(ctx context.Context, url string) (*store.DB, error) {
	b, err := openBucket()
	if err != nil {
		return nil, err
	}
	defer b.Close()
	db, err := openPostgres(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := pack.Pair(ctx, db, b); err != nil {
		return nil, errors.Join(fmt.Errorf("BERTH_BLOB_URL: %w", err), db.Close())
	}
	return db, nil
}

func openPostgres(ctx context.Context, url string) (*store.DB, error) {
	db, err := store.OpenPostgres(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("BERTH_DATABASE_URL: %w", err)
	}
	return db, nil
}
