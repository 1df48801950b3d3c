package preview

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
)

var (
	ownCookie    = regexp.MustCompile(`(^|;)\s*` + cookieName + `=[^;]*`)
	cookieDomain = regexp.MustCompile(`(?i);\s*domain\s*=[^;]*`)
	discard      = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // A sandbox must not write our log.
)

// forward passes a request to a port, as if it had come from the sandbox's own
// localhost, which is all that dev servers take by default.
func forward(w http.ResponseWriter, r *http.Request, box *sandbox.Sandbox, preview api.Preview) (err error) {
	port := preview.Port
	local := fmt.Sprint("localhost:", port)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery, p.Out.Host = "http", local, r.URL.RawQuery, local
			h := p.Out.Header
			if h.Get("Origin") != "" {
				h.Set("Origin", "http://"+local)
			}
			cookies := strings.TrimLeft(ownCookie.ReplaceAllString(strings.Join(h.Values("Cookie"), "; "), ""), "; ")
			if h.Del("Cookie"); cookies != "" {
				h.Set("Cookie", cookies)
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			for i, cookie := range resp.Header["Set-Cookie"] {
				resp.Header["Set-Cookie"][i] = cookieDomain.ReplaceAllString(cookie, "")
			}
			if path, ok := strings.CutPrefix(resp.Header.Get("Location"), "http://"+local+"/"); ok {
				resp.Header.Set("Location", "/"+strings.TrimLeft(path, "/"))
			}
			if preview.SignIn != "" { // The next person at the browser must not find it in the cache.
				resp.Header.Set("Cache-Control", "no-store")
			}
			return nil
		},
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return box.Dial(r.Context(), port) },
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 256 << 10,
		},
		FlushInterval: -1, ErrorLog: discard,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) {
			err = fault.Unavailable.New("port_closed", "Nothing answers HTTP on port %d of this chat's sandbox.", port)
		},
	}
	proxy.ServeHTTP(w, r)
	return err
}
