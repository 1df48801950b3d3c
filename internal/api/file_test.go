package api_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/berth/berth/internal/api"
)

func TestServeContentFlags(t *testing.T) {
	for value, want := range map[string]bool{"1": true, "true": true, "0": false, "false": false, "": false} {
		w := httptest.NewRecorder()
		api.ServeContent(w, httptest.NewRequest("GET", "/?download="+value+"&offline="+value, nil), "a.html", "text/html", strings.NewReader("a"))
		download := strings.HasPrefix(w.Header().Get("Content-Disposition"), "attachment")
		offline := strings.Contains(w.Header().Get("Content-Security-Policy"), "default-src 'none'")
		if download != want || offline != want {
			t.Errorf("with %q, download is %t and offline is %t", value, download, offline)
		}
	}
}
