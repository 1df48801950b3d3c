package preview

import (
	"bytes"
	_ "embed"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/api"
)

//go:embed report.js
var reportScript string

var (
	cookieDomain   = regexp.MustCompile(`(?i);\s*domain\s*=[^;]*`)
	cookieSites    = regexp.MustCompile(`(?i);\s*(samesite|secure|partitioned)\b[^;]*`)
	frameAncestors = regexp.MustCompile(`(?i)(^|;)\s*frame-ancestors\b[^;,]*`)
	// pageStart matches all that may come before the first element of a page's head.
	pageStart = regexp.MustCompile(`(?is)^(\x{feff}|\s|<!--.*?-->|<(!doctype|\?xml|html|head)(\s("[^"]*"|'[^']*'|[^>"'])*)?>)*`)
)

// guard changes the headers of a reply that a sandbox has made, so that it stays within its preview.
func (v *visit) guard(h http.Header) {
	for i, cookie := range h["Set-Cookie"] {
		if cookie = cookieDomain.ReplaceAllString(cookie, ""); v.partitioned {
			cookie = cookieSites.ReplaceAllString(cookie, "") + "; SameSite=None; Secure; Partitioned"
		}
		h["Set-Cookie"][i] = cookie
	}
	if v.prefix != "" {
		v.confine(h)
	}
	if v.SignIn != "" { // The next person at the browser must not find it in the cache.
		h.Set("Cache-Control", "no-store")
	}
	if len(v.EmbedOrigins) == 0 {
		return
	}
	// The preview's list takes the place of the app's own, which is for where the app is deployed.
	h.Del("X-Frame-Options")
	for i, policy := range h["Content-Security-Policy"] {
		h["Content-Security-Policy"][i] = frameAncestors.ReplaceAllString(policy, "")
	}
	h.Add("Content-Security-Policy", "frame-ancestors 'self' "+strings.Join(v.EmbedOrigins, " "))
	if api.PreviewOfHost(v.r) != "" {
		h.Set("Referrer-Policy", "same-origin")
	}
}

// isPage reports whether a browser asks for something to show in a tab or a frame.
func (v *visit) isPage() bool {
	dest := v.r.Header.Get("Sec-Fetch-Dest")
	return v.r.Method == http.MethodGet && (dest == "document" || dest == "iframe" || dest == "" && strings.Contains(v.r.Header.Get("Accept"), "text/html"))
}

// reports says whether the reply, if it is HTML, gets the script that reports errors.
func (v *visit) reports() bool {
	return v.ReportErrors && v.isPage() && v.r.Header.Get("Sec-Fetch-Dest") != "document"
}

// addScript returns a page with that script as its first, and mends its headers. Other content is returned as it is.
func addScript(h http.Header, page io.Reader) io.Reader {
	if !strings.HasPrefix(strings.ToLower(h.Get("Content-Type")), "text/html") || h.Get("Content-Encoding") != "" {
		return page
	}
	for _, name := range []string{"Content-Length", "Etag", "Last-Modified"} {
		h.Del(name)
	}
	h.Set("Cache-Control", "no-store") // or a tab would get this copy
	// A page may be streamed, so read only until its first element is in sight.
	var head []byte
	var at int
	for chunk := make([]byte, 4<<10); len(head) < 64<<10; {
		n, err := page.Read(chunk)
		head = append(head, chunk[:n]...)
		at = len(pageStart.Find(head))
		if rest := head[at:]; err != nil || bytes.ContainsRune(rest, '>') && !bytes.HasPrefix(rest, []byte("<!--")) {
			break
		}
	}
	return io.MultiReader(bytes.NewReader(head[:at]), strings.NewReader(`<script src="`+scriptPath+`"></script>`), bytes.NewReader(head[at:]), page)
}

func (v *visit) sendScript() error {
	v.w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	v.w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(v.w, reportScript)
	return nil
}
