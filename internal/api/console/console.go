// Package console serves the web UI. "npm run build" in the console directory writes its files.
package console

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

//go:embed dist
var dist embed.FS

// policy lets the page load only its own files. The terminal's library makes
// style elements, which get the nonce, and style attributes for its colours.
const policy = "default-src 'none'; script-src 'nonce-%[1]s'; style-src-elem 'nonce-%[1]s'; style-src-attr 'unsafe-inline'; " +
	"img-src 'self' data:; connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// Register adds the page at /, and its files below /console/. They need no key.
func Register(mux *api.Mux, refuse func(http.ResponseWriter, *fault.Error)) {
	mux.Handle("GET /{$}", servePage, refuse)
	mux.Handle("GET /console/{name}", serveFile, refuse)
}

func servePage(w http.ResponseWriter, _ *http.Request) error {
	page, err := dist.ReadFile("dist/index.html")
	if err != nil {
		return err
	}
	nonce, h := rand.Text(), w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", fmt.Sprintf(policy, nonce))
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	_, _ = w.Write(bytes.ReplaceAll(page, []byte("{{nonce}}"), []byte(nonce)))
	return nil
}

var mediaTypes = map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".txt": "text/plain"}

func serveFile(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	content, err := dist.ReadFile("dist/" + name)
	if err != nil || mediaTypes[path.Ext(name)] == "" {
		return fault.NotFound.New("file_not_found", "The console has no such file. Reload the page.")
	}
	h := w.Header()
	h.Set("Content-Type", mediaTypes[path.Ext(name)]+"; charset=utf-8")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-cache")
	h.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	return nil
}
