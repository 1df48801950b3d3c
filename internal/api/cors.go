package api

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// CORS lets pages of the listed origins call the routes below /v1. "*" stands for all.
func CORS(origins []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin, h := r.Header.Get("Origin"), w.Header()
		if !strings.HasPrefix(r.URL.Path, "/v1/") {
			next.ServeHTTP(w, r)
			return
		}
		h.Add("Vary", "Origin")
		allowed := origin != "" && (slices.Contains(origins, origin) || slices.Contains(origins, "*"))
		if allowed {
			h.Set("Access-Control-Allow-Origin", origin)
			h.Set("Access-Control-Expose-Headers", "Content-Disposition, Retry-After, X-Vercel-Ai-Ui-Message-Stream, "+TurnHeader)
		}
		switch {
		case r.Method != http.MethodOptions || origin == "":
			next.ServeHTTP(w, r)
		case allowed:
			h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
			h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			h.Set("Access-Control-Max-Age", "7200")
			w.WriteHeader(http.StatusNoContent)
		default:
			http.Error(w, "berth: this origin is not among the server's --cors-origins.", http.StatusForbidden)
		}
	})
}

// ParseOrigins returns origins as browsers send them.
func ParseOrigins(list []string) (origins []string, _ error) {
	for _, text := range list {
		text = strings.TrimRight(strings.ToLower(strings.TrimSpace(text)), "/")
		u, err := url.Parse(text)
		switch {
		case text == "":
		case text == "*":
			origins = append(origins, text)
		case err != nil || u.Host == "" || text != u.Scheme+"://"+u.Host || strings.Contains(text, "*"):
			return nil, fmt.Errorf(`cors-origins: %q is not "*" or an origin such as "https://app.example.com"`, text)
		default:
			origins = append(origins, strings.TrimSuffix(text, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]))
		}
	}
	return origins, nil
}
