// Package api holds what the wire dialects share: authentication, errors,
// request bodies and streams. A dialect only translates; it keeps no state.
package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/plain"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/upload"
)

// Backend is what the dialects translate onto.
type Backend struct {
	Node      *cluster.Node // nil on a single machine
	DB        *store.DB
	Chats     *chat.Service
	Plain     *plain.Service
	Accounts  *account.Service
	Metrics   *metrics.Metrics
	Ping      func(context.Context) error // the database
	Builder   *build.Builder
	Snapshots *snapshot.Store
	Gateway   *gateway.Gateway
	Schemas   Schemas
	Relay     *relay.Sessions
	Uploads   upload.Store
	Backup    func(ctx context.Context, path string) error
	Agents    map[string]*Agent

	ClientTimeout    time.Duration // for a client that stands still
	KeepAlive        time.Duration // between blank lines on a quiet stream
	PublicURL        string        // the origin of links; by default, the request's
	PreviewDomain    string        // below which previews have their origins
	Secrets          Secrets
	LinkLifetime     time.Duration
	OpenGiselleFiles bool
	// AnyGiselleSlug lets a slug that names no agent select none, although there are some.
	AnyGiselleSlug bool
	Version        string
	Scripted       bool
	Temporary      bool
}

// A Handler returns its error rather than writing it, unless it has begun its reply.
type Handler func(http.ResponseWriter, *http.Request) error

// WriteJSON sends v as the whole reply. A Content-Type that is set already stays.
func WriteJSON(w http.ResponseWriter, status int, v any) error {
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", "application/json")
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // If the client has gone, there is nobody to tell.
	return nil
}

// Reply answers 200 with v, unless there is an error.
func Reply(w http.ResponseWriter, v any, err error) error {
	if err != nil {
		return err
	}
	return WriteJSON(w, http.StatusOK, v)
}
