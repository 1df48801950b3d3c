package api

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/cors"
)

// CORS lets pages of the listed origins call the routes below /v1. "*" stands for all.
func CORS(origins []string, next http.Handler) http.Handler {
	policy := cors.New(cors.Options{
		// AllowedOrigins would allow all for an empty list, and answer "*" where the terminal's check needs the origin.
		AllowOriginFunc: func(origin string) bool { return slices.Contains(origins, origin) || slices.Contains(origins, "*") },
		AllowedMethods:  []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"},
		AllowedHeaders:  []string{"*"},
		ExposedHeaders:  []string{"Content-Disposition", "ETag", "Retry-After", "X-Vercel-Ai-Ui-Message-Stream", TurnHeader},
		MaxAge:          7200,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.HasPrefix(r.URL.Path, "/v1/"):
			next.ServeHTTP(w, r)
		case r.Method == http.MethodOptions && r.Header.Get("Origin") != "" && !policy.OriginAllowed(r):
			http.Error(w, "berth: this origin is not among the server's --cors-origins.", http.StatusForbidden)
		default:
			policy.ServeHTTP(w, r, next.ServeHTTP)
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
