package server

import (
	"net/http"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/api/aisdk"
	"github.com/berth/berth/internal/api/console"
	"github.com/berth/berth/internal/api/giselle"
	"github.com/berth/berth/internal/api/native"
	"github.com/berth/berth/internal/api/preview"
	"github.com/berth/berth/internal/api/vercel"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/fault"
)

// starting answers every request until the server is ready.
func starting(w http.ResponseWriter, r *http.Request) {
	if cluster.Forwarded(r.Context()) { // It is meant for the node that was at this address before.
		cluster.Decline(w, r)
		return
	}
	w.Header().Set("Retry-After", "1")
	native.Refuse(w, fault.Unavailable.New("starting", "The server is starting, which takes minutes the first time. /healthz answers 200 once it is ready."))
}

// routes joins the dialects, the console and the previews.
func routes(backend api.Backend, origins []string) (http.Handler, error) {
	mux := api.NewMux(backend)
	giselle.Register(mux, backend)
	vercel.Register(mux, backend)
	aisdk.Register(mux, backend, native.Refuse)
	console.Register(mux, native.Refuse)
	own, previews := api.CORS(origins, mux), preview.Handler(backend)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if api.IsPreview(r) {
			previews.ServeHTTP(w, r)
		} else {
			own.ServeHTTP(w, r)
		}
	}), native.Register(mux, backend)
}
