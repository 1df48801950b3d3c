// Package api is HTTP in and HTTP out. This package holds what the dialects below it share: authentication, links,
// errors, bodies, streams and forwarding. A dialect only translates, onto the services that its Config names.
// Nothing here keeps state or speaks SQL, and nothing below the API knows a dialect or a type of the wire's.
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
