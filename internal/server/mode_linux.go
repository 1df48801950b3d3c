package server

import (
	"context"
	"fmt"
	"net/http"

	"github.com/berth/berth/internal/agent/tools/session"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/snapshot"
	"github.com/berth/berth/internal/storage/upload"
)

// A mode is what differs between a single machine and a node of a cluster. Its methods are called in this order.
type mode interface {
	// listenForPeers returns nil on a single machine.
	listenForPeers(context.Context, http.Handler) (*Listener, error)
	// openDatabase refuses a database that does not belong with the stored files, since a server deletes files that its database does not list.
	openDatabase(context.Context) (*db.DB, error)
	join(ctx context.Context, database *db.DB, peers *Listener) (membership, error)
	openFiles(context.Context, *db.DB, *layer.Trash) (files, error)
	// linkSecret returns the key that signs chat tokens, links and previews.
	linkSecret() (string, error)
	// run starts the services, and registers their shutdown to run before the listeners close, so that clients see how their work ended.
	run(ctx context.Context, b services, public *Listener) error
}

func (s *Server) chooseMode() (mode, error) {
	if s.cfg.variable("BERTH_BLOB_URL") == "" {
		return single{s}, nil
	}
	return &member{Server: s}, checkMember(s.cfg)
}

// A membership is everything through which the services and the API interact with other nodes, if there are any.
type membership struct {
	ownership cluster.Ownership
	pubsub    cluster.PubSub
	sessions  session.Store
	route     func(api.Handler) api.Handler
	// checkHealth fails if the shared storage is unavailable; see [cluster.Node.CheckHealth].
	checkHealth func(context.Context) error
	alone       bool // No other server shares the database.
}

// files are what a server stores outside its database.
type files struct {
	snapshots *snapshot.Store
	uploads   upload.Store
	backUp    func(ctx context.Context, dest string) error
	// ping reports whether the database and the files can be reached.
	ping func(context.Context) error
}

func openPostgres(ctx context.Context, url string) (*db.DB, error) {
	database, err := db.OpenPostgres(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("BERTH_DATABASE_URL: %w", err)
	}
	return database, nil
}
