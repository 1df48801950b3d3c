// Package preview serves a sandbox's own web servers and folders, each at the root of an
// origin that is not the API's. A signed link sets the cookie that opens one.
package preview

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/handle"
	"github.com/berth/berth/internal/storage/db"
)

// The paths that berth answers itself on a preview's origin, besides [api.PreviewPath].
const (
	checkPath  = "/.berth/check"
	statusPath = "/.berth/status"
	scriptPath = "/.berth/report.js"
)

// revocationCheck is how often a request that lasts, such as a socket, looks whether its preview has been revoked.
const revocationCheck = time.Second

// Config is what previews need.
type Config struct {
	api.Links
	Chats   *chat.Service
	Records func(ctx context.Context, id string) (db.Preview, error) // of any tenant's previews
}

type server struct{ Config }

// A visit is one request that a preview has admitted.
type visit struct {
	api.Preview
	w   http.ResponseWriter
	r   *http.Request
	box handle.Handle
	// partitioned says that the request is of a frame in another site, whose browser keeps only cookies that are marked for that.
	partitioned bool
}

// Register adds the preview handler for every path. mux must receive only the requests for which [api.IsPreview] is true.
func Register(mux *api.Mux, cfg Config) {
	mux.HandleAll("/{preview...}", (&server{cfg}).serve, func(w http.ResponseWriter, f *fault.Error) {
		w.Header().Set("Cache-Control", "no-store")
		http.Error(w, "berth: "+f.Message, api.Status(f))
	})
}

func (s *server) serve(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == api.PreviewPath || r.URL.Path == checkPath {
		return s.open(w, r)
	}
	v, err := s.admit(r)
	if err != nil {
		return err
	}
	ctx, leave, err := s.Accounts.Enter(r.Context(), v.Issuer, v.ChatKey)
	if err != nil {
		return err
	}
	defer leave()
	ctx, cancel := context.WithDeadlineCause(ctx, v.Expires, errNoLink)
	defer cancel()
	defer s.watchForRevocation(ctx, v.ID, cancel)()
	c, err := s.Chats.Get(ctx, v.ChatID)
	if v.box = s.Chats.Handle(c); err == nil && c.Key != v.ChatKey {
		err = db.ErrChatDeleted
	}
	if err := cmp.Or(err, s.Accounts.CheckPreviewRate(v.ChatKey)); err != nil {
		return err
	}
	v.w, v.r = w, r.WithContext(ctx)
	switch {
	case r.URL.Path == scriptPath && v.ReportErrors:
		return v.sendScript()
	case v.Port == 0:
		return v.serveFolder()
	case r.URL.Path == statusPath:
		return v.sendStatus()
	}
	return v.servePort()
}

// watchForRevocation calls revoked once a preview has no record, until stop is called. Most requests end before it first looks.
func (s *server) watchForRevocation(ctx context.Context, id string, revoked func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	first := time.AfterFunc(revocationCheck, func() {
		defer close(done)
		for id != "" {
			if _, err := s.Records(ctx, id); fault.NotFound.Is(err) {
				revoked()
			}
			select {
			case <-time.After(revocationCheck):
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		if cancel(); !first.Stop() {
			<-done
		}
	}
}
