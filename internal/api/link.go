package api

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/media"
	"github.com/berth/berth/internal/overlay"
	"github.com/berth/berth/internal/sandbox"
)

// Origin returns the server's address, as clients know it.
func (b Backend) Origin(r *http.Request) string {
	if r.TLS != nil {
		return cmp.Or(b.PublicURL, "https://"+r.Host)
	}
	return cmp.Or(b.PublicURL, "http://"+r.Host)
}

// Link returns a URL by which anyone can get one of the server's paths, for a time.
func (b Backend) Link(r *http.Request, escapedPath string, lifetime time.Duration) string {
	// Rounded, so that reading the log twice mostly gives the same links.
	step := lifetime / 8
	expires := strconv.FormatInt(time.Now().Truncate(step).Add(step+lifetime).Unix()+1, 10)
	name, _ := url.PathUnescape(escapedPath)
	return fmt.Sprintf("%s%s?expires=%s&signature=%s", b.Origin(r), escapedPath, expires, b.sign(name, expires))
}

func (b Backend) sign(path, expires string) string {
	mac := hmac.New(sha256.New, []byte(b.LinkSecret))
	fmt.Fprintf(mac, "%q %q", path, expires)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// CheckLink reports whether a path and query are those of a link that is still good.
func (b Backend) CheckLink(path string, query url.Values) error {
	if !hmac.Equal([]byte(query.Get("signature")), []byte(b.sign(path, query.Get("expires")))) {
		return fault.Unauthorized.New("unauthorized", "The link's signature is wrong.")
	}
	if expires, _ := strconv.ParseInt(query.Get("expires"), 10, 64); time.Now().Unix() >= expires {
		return fault.Unauthorized.New("link_expired", "The link has expired. Read the chat's events again for a new one.")
	}
	return nil
}

// Linkable lets a request through to next if it has a key, or is a link, which [IsLink] then says.
func (b Backend) Linkable(next Handler) Handler {
	withKey := b.Authenticated(next)
	return func(w http.ResponseWriter, r *http.Request) error {
		if !IsLink(r) {
			return withKey(w, r)
		}
		if err := b.CheckLink(r.URL.Path, r.URL.Query()); err != nil {
			return err
		}
		w.Header().Set("Access-Control-Allow-Origin", "*") // The link is all the right that a page needs.
		return next(w, r)
	}
}

// IsLink reports whether a request that [Backend.Linkable] has let through opens its path, whoever's that is.
func IsLink(r *http.Request) bool { return r.URL.Query().Has("signature") }

// maxVerified is the size up to which a file is checked whole before its reply
// begins. Past it, damage shows as a reply that breaks off.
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
		if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
	}
	ServeContent(w, r, name, mediaType, content)
	return nil
}

// ServeContent sends what an agent or a stranger wrote, so that it cannot act as a page of this origin.
func ServeContent(w http.ResponseWriter, r *http.Request, name, mediaType string, content io.ReadSeeker) {
	disposition := "inline"
	if r.URL.Query().Get("download") == "1" {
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
	if r.URL.Query().Get("offline") == "1" {
		w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:")
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "private, no-store")
	http.ServeContent(w, r, "", time.Time{}, content)
}

// SendFile sends a file of a live sandbox, and closes it.
func SendFile(w http.ResponseWriter, f *sandbox.File) {
	defer f.Close()
	// The agent wrote it, so it must never be a page of this origin.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "private, no-store")
	w.Header().Set("Content-Length", strconv.FormatInt(f.Size, 10))
	if _, err := f.WriteTo(w); err != nil {
		panic(http.ErrAbortHandler)
	}
}
