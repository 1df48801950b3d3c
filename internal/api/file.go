package api

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/fs/media"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

// maxVerified is the size up to which a file is verified, and given an ETag, before its reply begins. In a larger file, corruption aborts the reply.
const maxVerified = 8 << 20

// ServeFile sends a file of a snapshot, with its media type and ranges.
func ServeFile(w http.ResponseWriter, r *http.Request, name string, file overlay.Node) error {
	mediaType, err := media.TypeOfFile(name, file)
	if err != nil {
		return err
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if file.Info().Size <= maxVerified {
		hash := sha256.New()
		if _, err := io.Copy(hash, content); err != nil {
			return err
		}
		SetETag(w, hex.EncodeToString(hash.Sum(nil)))
	}
	ServeContent(w, r, name, mediaType, content)
	return nil
}

// ServeContent sends untrusted content, with headers that keep it from acting as a page of this origin.
func ServeContent(w http.ResponseWriter, r *http.Request, name, mediaType string, content io.ReadSeeker) {
	disposition := "inline"
	if isOn(r, "download") {
		disposition = "attachment"
	}
	base := strings.ToValidUTF8(path.Base(name), "_")
	header := mime.FormatMediaType(disposition, map[string]string{"filename": base})
	if header == disposition+"; filename="+base { // Giselle's clients expect the quotes.
		header = disposition + `; filename="` + base + `"`
	}
	w.Header().Set("Content-Disposition", header)
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Security-Policy", "sandbox")
	if isOn(r, "offline") {
		w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:")
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "private, no-store")
	http.ServeContent(w, r, "", time.Time{}, content)
}

// isOn reports whether a query parameter is true or 1.
func isOn(r *http.Request, name string) bool {
	on, _ := strconv.ParseBool(r.URL.Query().Get(name))
	return on
}

// SendFile sends a file of a live sandbox, and closes it.
func SendFile(w http.ResponseWriter, f *sandbox.File) {
	defer f.Close()
	// The agent wrote it, so it must never be a page of this origin.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "private, no-store")
	w.Header().Set("Content-Length", strconv.FormatInt(f.Size, 10))
	SetETag(w, f.Version)
	if _, err := f.WriteTo(w); err != nil {
		panic(http.ErrAbortHandler)
	}
}
