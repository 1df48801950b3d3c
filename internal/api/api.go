// Package api owns the HTTP surface. Each subpackage such as native, aisdk, giselle or vercel is a dialect: one
// wire protocol, which it only translates onto the services in its Config. This package has what they share:
// authentication, signed links, errors, request bodies, streams and forwarding between nodes.
//
// It may import agent, account, sandbox, cluster, storage and base. It stores no state and runs no SQL, and no
// area below it knows a dialect or the API's request types.
package api

import (
	"encoding/json"
	"net/http"
)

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
