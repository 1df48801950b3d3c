package api_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/berth/berth/internal/api"
)

func TestCORS(t *testing.T) {
	const app = "https://app.test"
	for _, c := range []struct {
		name, allowed, method, path string
		status                      int
		origin                      string
	}{
		{"listed", "HTTPS://App.test:443/", "POST", "/v1/chats", http.StatusOK, app},
		{"HEAD", app, "HEAD", "/v1/chats", http.StatusOK, app},
		{"all", "*", "GET", "/v1/chats", http.StatusOK, app},
		{"none", "", "GET", "/v1/chats", http.StatusOK, ""},
		{"another", "https://other.test", "GET", "/v1/chats", http.StatusOK, ""},
		{"outside /v1", "*", "OPTIONS", "/agent-api/relay", http.StatusOK, ""},
		{"preflight", app, "OPTIONS", "/v1/chats", http.StatusNoContent, app},
		{"refused preflight", "", "OPTIONS", "/v1/chats", http.StatusForbidden, ""},
	} {
		origins, err := api.ParseOrigins([]string{c.allowed})
		if err != nil {
			t.Fatal(err)
		}
		w, r := httptest.NewRecorder(), httptest.NewRequest(c.method, c.path, nil)
		r.Header.Set("Origin", app)
		r.Header.Set("Access-Control-Request-Method", "PATCH")
		r.Header.Set("Access-Control-Request-Headers", "authorization,x-own")
		api.CORS(origins, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(w, r)
		get := func(name string) string { return w.Header().Get("Access-Control-" + name) }
		ok := w.Code == c.status && get("Allow-Origin") == c.origin && get("Allow-Credentials") == ""
		if c.status == http.StatusNoContent {
			ok = ok && get("Allow-Methods") == "PATCH" && get("Allow-Headers") == "authorization,x-own" && get("Max-Age") == "7200"
		} else if c.origin != "" {
			ok = ok && strings.Contains(get("Expose-Headers"), api.TurnHeader) && strings.Contains(get("Expose-Headers"), "Etag") && w.Header().Get("Vary") == "Origin"
		}
		if !ok {
			t.Errorf("%s: %d %v", c.name, w.Code, w.Header())
		}
	}
}
