// Package vercel speaks the API that @vercel/sandbox 1.6.0 calls. It is also berth's API for standalone
// sandboxes. docs/vercel-sandbox.md says where it differs.
package vercel

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox/standalone"
	"github.com/berth/berth/internal/storage/snapshot"
)

// Config has the services that the dialect uses.
type Config struct {
	api.Auth
	Sandboxes *standalone.Service
	Snapshots *snapshot.Store
}

type (
	server struct{ Config }
	object = map[string]any
)

// Register adds the dialect to mux.
func Register(mux *api.Mux, cfg Config) {
	s := &server{cfg}
	for pattern, h := range map[string]api.Handler{
		"POST ":                     s.create,
		"GET ":                      s.list,
		"GET /{id}":                 s.get,
		"POST /{id}/stop":           s.onOwner(s.stop),
		"POST /{id}/extend-timeout": s.onOwner(s.extend),
		"POST /{id}/network-policy": s.onOwner(s.setNetwork),
		"POST /{id}/cmd":            s.onOwner(s.run),
		"GET /{id}/cmd/{cmd}":       s.withCommand(s.getCommand),
		"GET /{id}/cmd/{cmd}/logs":  s.withCommand(s.logs),
		"POST /{id}/{cmd}/kill":     s.withCommand(kill),
		"POST /{id}/fs/write":       s.withWrite(writeFiles),
		"POST /{id}/fs/read":        s.withSandbox(readFile),
		"POST /{id}/fs/mkdir":       s.withWrite(makeDir),
		"POST /{id}/snapshot":       s.onOwner(s.takeSnapshot),
		"GET /snapshots":            s.listSnapshots,
		"GET /snapshots/{id}":       s.getSnapshot,
		"DELETE /snapshots/{id}":    s.deleteSnapshot,
	} {
		mux.Handle(strings.Replace(pattern, " ", " /vercel/v1/sandboxes", 1), s.Authenticated(h), refuse)
	}
	mux.Handle("/vercel/", func(http.ResponseWriter, *http.Request) error {
		return fault.NotFound.New("route_not_found", "There is no such route. berth speaks the API of @vercel/sandbox 1.6.0.")
	}, refuse)
}

// onOwner has the node that owns the request's sandbox handle it.
func (s *server) onOwner(h api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return s.Sandboxes.OnOwner(r.Context(), r.PathValue("id"), func() error { return h(w, r) })
	}
}

// refuse writes an error. The SDK retries any request that gets a 5xx, so only transient errors have one.
func refuse(w http.ResponseWriter, f *fault.Error) {
	status := api.Status(f)
	switch {
	case f == standalone.ErrStopped:
		status = http.StatusGone
	case f.Kind == fault.Invalid:
		status = http.StatusBadRequest
	case f.Kind == fault.Failed && f.Code != "internal":
		status = http.StatusUnprocessableEntity
	}
	_ = api.WriteJSON(w, status, object{"error": object{"code": f.Code, "message": f.Message}})
}

func unsupported(option, why string) error {
	return fault.Invalid.New("unsupported_option", "%s cannot be honoured: %s.", option, why)
}

// readBody decodes r's body into v. An option that v lacks is refused by name.
func readBody(w http.ResponseWriter, r *http.Request, v any) error {
	body, err := api.ReadJSON(w, r, api.MaxBody)
	if err == nil {
		err = safejson.CheckCount(body, v)
	}
	if err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(body))
	dec.DisallowUnknownFields()
	if err = dec.Decode(v); err == nil {
		return nil
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return unsupported(name[:min(len(name), 80)], "berth has no such option")
	}
	return api.Malformed(err)
}

// duration reads milliseconds, of which there may be a fraction.
func duration(name string, ms float64) (time.Duration, error) {
	if ms < 1 || ms > 1e12 {
		return 0, fault.BadRequest("%s must be a number of milliseconds, from 1 to 1e12.", name)
	}
	return time.Duration(ms) * time.Millisecond, nil
}
