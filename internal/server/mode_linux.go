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
	// listenForPeers returns nil if there are none.
	listenForPeers(context.Context, http.Handler) (*Listener, error)
	// openDatabase opens the one that belongs with the files, and no other: a server deletes what its database does not know.
	openDatabase(context.Context) (*db.DB, error)
	join(ctx context.Context, database *db.DB, peers *Listener) (membership, error)
	openFiles(context.Context, *db.DB, *layer.Trash) (files, error)
	// linkSecret returns what signs chat tokens, links and previews.
	linkSecret() (string, error)
	// run puts the services to work, and has the server end that work first when it closes. The
	// listeners are still open then, so clients see how their work ended.
	run(ctx context.Context, b services, public *Listener) error
}

func (s *Server) chooseMode() (mode, error) {
	if s.cfg.variable("BERTH_BLOB_URL") == "" {
		return single{s}, nil
	}
	return &member{Server: s}, checkMember(s.cfg)
}

// A membership is all by which the services and the API know of other nodes, if there are any.
type membership struct {
	ownership cluster.Ownership
	pubsub    cluster.PubSub
	sessions  session.Store
	route     func(api.Handler) api.Handler
	// checkHealth reports whether the last look at the shared storage failed, and a new one does too.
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
