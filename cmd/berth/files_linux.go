package main

import (
	"context"
	"fmt"
	"os"

	"github.com/berth/berth/internal/bucket"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/upload"
)

// files are what a server stores outside its database.
type files struct {
	snapshots *snapshot.Store
	uploads   upload.Store
	backUp    func(ctx context.Context, dest string) error
	// ping reports whether the database and the files can be reached.
	ping func(context.Context) error
}

func (s *server) openFiles(ctx context.Context, opts options, db *store.DB, trash *layer.Trash) (f files, _ error) {
	if clustered() {
		return s.openBucketFiles(ctx, opts, db, trash)
	}
	blobs, err := store.OpenBlobs(ctx, s.dir.Join(snapshot.BlobsFile))
	if err != nil {
		return f, err
	}
	s.own(func() { _ = blobs.Close() })
	if f.snapshots, err = snapshot.Open(ctx, string(s.dir), db, blobs, trash); err != nil {
		return f, err
	}
	s.own(f.snapshots.Close)
	f.backUp = func(ctx context.Context, dest string) error { return backUp(ctx, s.dir, f.snapshots, dest) }
	f.ping = db.Ping
	f.uploads, err = upload.Open(ctx, s.dir.Join("uploads"))
	return f, err
}

// minPackCache is room for a few packs. With less, reading one checkpoint would download each many times.
const minPackCache = 32e6

func (s *server) openBucketFiles(ctx context.Context, opts options, db *store.DB, trash *layer.Trash) (f files, _ error) {
	b, err := openBucket()
	if err != nil {
		return f, err
	}
	s.own(b.Close)
	cacheSize := megabytes(opts.blobCache)
	forPacks := max(cacheSize/4, minPackCache)
	packs, err := pack.Open(ctx, db, b, s.dir.Join("packs"), forPacks)
	if err != nil {
		return f, err
	}
	s.own(packs.Close)
	if f.snapshots, err = snapshot.OpenCluster(ctx, string(s.dir), db, packs, trash, max(0, cacheSize-forPacks)); err != nil {
		return f, err
	}
	s.own(f.snapshots.Close)
	f.backUp = func(context.Context, string) error {
		return fault.BadRequest("A cluster is backed up with the tools of its database and its bucket: see docs/storage.md.")
	}
	f.ping = func(ctx context.Context) error {
		if err := db.Ping(ctx); err != nil {
			return err
		}
		return packs.Ping(ctx)
	}
	f.uploads, err = upload.OpenBucket(ctx, b)
	return f, err
}

func openBucket() (*bucket.Bucket, error) {
	b, err := bucket.Open(variable("BERTH_BLOB_URL"), os.Getenv)
	if err != nil {
		return nil, fmt.Errorf("BERTH_BLOB_URL: %w", err)
	}
	return b, nil
}
