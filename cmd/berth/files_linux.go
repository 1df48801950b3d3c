package main

import (
	"context"
	"os"
	"strings"

	"github.com/berth/berth/internal/layer"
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

// clustered reports whether the server is one node of many, with its files in a bucket.
func clustered() bool { return strings.TrimSpace(os.Getenv("BERTH_BLOB_URL")) != "" }

func (s *server) openFiles(ctx context.Context, _ options, db *store.DB, trash *layer.Trash) (f files, _ error) {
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
	f.uploads, err = upload.Open(s.dir.Join("uploads"))
	return f, err
}
