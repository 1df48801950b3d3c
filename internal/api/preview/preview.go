// Package preview serves a sandbox's own web servers and folders, each at the root of an
// origin that is not the API's. A signed link sets the cookie that opens one; a plain sandbox's route needs none.
package preview

import (
	"context"
	"net/http"
	"time"

	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/handle"
	"github.com/berth/berth/internal/sandbox/standalone"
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
	Chats     *chat.Service
	Sandboxes *standalone.Service
	Records   func(ctx context.Context, id string) (db.Preview, error) // of any tenant's previews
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
	prefix      string // the path of a route's local URL, if it has come by that
}

// Register adds the preview handler for every path. mux must receive only the requests for which [api.IsPreview] is true.
func Register(mux *api.Mux, cfg Config) {
	mux.HandleAll("/{preview...}", (&server{cfg}).serve, func(w http.ResponseWriter, f *fault.Error) {
		w.Header().Set("Cache-Control", "no-store")
		http.Error(w, "berth: "+f.Message, api.Status(f))
	})
}

func (s *server) serve(w http.ResponseWriter, r *http.Request) error {
	if subdomain, prefix := api.RouteOf(r); subdomain != "" {
		return s.serveRoute(w, r, prefix)
	}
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
	ctx, stop := whileGranted(ctx, func(ctx context.Context) (err error) {
		if v.ID != "" {
			_, err = s.Records(ctx, v.ID)
		}
		return err
	})
	defer stop()
	if v.box, err = s.find(ctx, v.PreviewGrant); err != nil {
		return err
	}
	v.w, v.r = w, r.WithContext(ctx)
	return s.dispatch(v)
}

// find returns the chat or the plain sandbox that a preview opens.
func (s *server) find(ctx context.Context, g api.PreviewGrant) (handle.Handle, error) {
	if g.SandboxID != "" {
		return s.Sandboxes.Handle(ctx, g.SandboxID)
	}
	c, err := s.Chats.Get(ctx, g.ChatID)
	if err == nil && c.Key != g.ChatKey {
		err = db.ErrChatDeleted
	}
	return s.Chats.Handle(c), err
}

func (s *server) dispatch(v *visit) error {
	switch err := s.Accounts.CheckPreviewRate(v.box.Key()); {
	case err != nil:
		return err
	case v.r.URL.Path == scriptPath && v.ReportErrors:
		return v.sendScript()
	case v.Port == 0:
		return v.serveFolder()
	case v.r.URL.Path == statusPath:
		return v.sendStatus()
	}
	return v.servePort()
}

// whileGranted returns a context that ends once look does not find what has admitted a request. Most requests end before it first looks.
func whileGranted(ctx context.Context, look func(context.Context) error) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	first := time.AfterFunc(revocationCheck, func() {
		defer close(done)
		defer cancel()
		for !fault.NotFound.Is(look(ctx)) {
			select {
			case <-time.After(revocationCheck):
			case <-ctx.Done():
				return
			}
		}
	})
	return ctx, func() {
		if cancel(); !first.Stop() {
			<-done
		}
	}
}
