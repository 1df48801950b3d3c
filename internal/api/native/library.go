package native

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"time"
)

// library is berth-sdk/browser as one file. "npm run generate" in sdk/ writes it.
//
//go:embed browser.js
var library []byte

// serveLibrary gives the page library to pages that have no build step.
func serveLibrary(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(library)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(library))
	return nil
}
