// Package api holds what the wire dialects share: authentication, errors,
// request bodies and streams. A dialect only translates; it keeps no state.
package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/upload"
)

// Backend is what the dialects translate onto.
type Backend struct {
	Chats     *chat.Service
	Builder   *build.Builder
	Snapshots *snapshot.Store
	Gateway   *gateway.Gateway
	Relay     *relay.Sessions
	Uploads   upload.Store
	Backup    func(ctx context.Context, path string) error
	Agents    map[string]*Agent

	Token            string        // the admin key
	KeepAlive        time.Duration // between blank lines on a quiet stream
	PublicURL        string        // the origin of links; by default, the request's
	LinkSecret       string
	LinkLifetime     time.Duration
	OpenGiselleFiles bool
	Version          string
	Scripted         bool
	Temporary        bool
}

// A Handler returns its error rather than writing it, unless it has begun its reply.
type Handler func(http.ResponseWriter, *http.Request) error

// Authenticated lets a request through to next only if it has the key.
func (b Backend) Authenticated(next Handler) Handler {
	want := sha256.Sum256([]byte(b.Token))
	return func(w http.ResponseWriter, r *http.Request) error {
		key := r.Header.Get("Authorization")
		if scheme, rest, _ := strings.Cut(key, " "); strings.EqualFold(scheme, "Bearer") { // Giselle's clients may leave it out.
			key = strings.TrimSpace(rest)
		}
		// Hashes have one length, so the time shows nothing of the key's either.
		if got := sha256.Sum256([]byte(key)); key == "" || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return fault.Unauthorized.New("unauthorized",
				`The key is missing or wrong. Send "Authorization: Bearer KEY", with the server's BERTH_TOKEN or the "token" file of its data directory.`)
		}
		return next(w, r)
	}
}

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
