package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/tools/session"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/api/native"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/snapshot"
	"github.com/berth/berth/internal/storage/upload"
)

// single is the [mode] of a server that has all files in its data directory.
type single struct{ *Server }

func (single) listenForPeers(context.Context, http.Handler) (*Listener, error) { return nil, nil }

func (single) join(context.Context, *db.DB, *Listener) (membership, error) {
	return membership{
		ownership: cluster.Single{}, pubsub: cluster.Single{}, sessions: new(session.Local), alone: true,
		route: func(h api.Handler) api.Handler { return h }, checkHealth: func(context.Context) error { return nil },
	}, nil
}

func (s single) linkSecret() (string, error) { return s.Dir.EnsureLinkSecret() }

func (s single) openDatabase(ctx context.Context) (*db.DB, error) {
	dir := s.Dir
	url, file, claim := s.cfg.variable("BERTH_DATABASE_URL"), dir.Join(snapshot.DatabaseFile), dir.DatabaseClaim()
	switch _, err := os.Stat(file); {
	case url == "" && claim == "":
		return db.Open(ctx, file)
	case url == "":
		return nil, fmt.Errorf("the data directory %s has its chats in PostgreSQL: set BERTH_DATABASE_URL", dir)
	case err == nil:
		return nil, fmt.Errorf("the data directory %s has its chats in SQLite: unset BERTH_DATABASE_URL, or choose a new directory", dir)
	}
	database, err := openPostgres(ctx, url)
	if err != nil {
		return nil, err
	}
	var fresh string
	if claim == "" {
		fresh = ident.New("dir")
	}
	owner, err := database.Claim(ctx, fresh)
	if err == nil && owner != cmp.Or(claim, fresh) {
		err = fmt.Errorf("BERTH_DATABASE_URL names a database that does not belong with the data directory %s", dir)
	}
	if err == nil && claim == "" {
		err = dir.SetDatabaseClaim(owner)
	}
	if err != nil {
		return nil, errors.Join(err, database.Close())
	}
	return database, nil
}

func (s single) openFiles(ctx context.Context, database *db.DB, trash *layer.Trash) (f files, _ error) {
	blobs, err := db.OpenBlobs(ctx, s.Dir.Join(snapshot.BlobsFile))
	if err != nil {
		return f, err
	}
	s.onClose(func() { _ = blobs.Close() })
	if f.snapshots, err = snapshot.Open(ctx, string(s.Dir), database, blobs, trash); err != nil {
		return f, err
	}
	s.onClose(f.snapshots.Close)
	f.backUp = func(ctx context.Context, dest string) error { return backUp(ctx, s.Dir, f.snapshots, dest) }
	f.ping = database.Ping
	f.uploads, err = upload.Open(ctx, s.Dir.Join("uploads"))
	return f, err
}

func (s single) run(ctx context.Context, b services, _ *Listener) error {
	s.closers = append(s.closers, func(grace context.Context) { // Only turns get the grace period.
		b.builder.Close()
		b.chats.Close(grace)
		b.standalone.Close()
	})
	if err := cmp.Or(b.fleet.Resume(ctx), b.builder.Recover(ctx)); err != nil {
		return err
	}
	unfinished, err := b.db.Unfinished(ctx)
	for _, id := range unfinished {
		err = errors.Join(err, b.takeOver(ctx, id, chat.ErrRestarted))
	}
	if err != nil || s.cfg.Temporary {
		return err
	}
	// A cluster prints no such link, since its logs have many readers.
	code, _, err := b.accounts.NewSignIn(tenant.With(ctx, tenant.Operator), account.AdminKeyID)
	s.SignInURL = native.SignInURL(cmp.Or(s.publicURL(), s.URL), code)
	return err
}
