package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
)

// ServersPath, and a name, is where a sandbox reaches an outside MCP server.
const ServersPath = "/mcp/"

// serveCall passes a request to the turn that is running.
func (l *Link) serveCall(w http.ResponseWriter, r *http.Request) {
	permit := l.enter()
	if permit != nil {
		defer permit.calls.Done()
	}
	if permit == nil || permit.Calls == nil {
		http.Error(w, "berth: the client can be called only while a turn runs.", http.StatusConflict)
		return
	}
	permit.serve(w, r, permit.Calls)
}

// ServerFailure says how the latest request to an MCP server has failed, or is "".
func (l *Link) ServerFailure(name string) string {
	cause, _ := l.currentRoute().serverFailures.Load(name)
	text, _ := cause.(string)
	return text
}

// serveMCP passes a request to one URL, whatever follows the server's name.
func (l *Link) serveMCP(w http.ResponseWriter, r *http.Request) {
	route := l.currentRoute()
	name := strings.TrimPrefix(r.URL.Path, ServersPath)
	server, ok := route.Servers[name]
	if !ok || !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, r.Method) {
		http.Error(w, "berth: there is no such MCP server, or it does not take this method.", http.StatusNotFound)
		return
	}
	note := func(cause string) {
		if r.Method == http.MethodPost { // A server need not take the others.
			route.serverFailures.Store(name, cause)
		}
	}
	l.forward(w, r, route, &httputil.ReverseProxy{
		Rewrite: func(out *httputil.ProxyRequest) {
			note("Its URL did not answer.")
			out.Out.URL, _ = url.Parse(server.URL) // It has been checked.
			out.Out.Header = make(http.Header)
			for name, values := range r.Header {
				if name == "Accept" || name == "Content-Type" || name == "Last-Event-Id" || strings.HasPrefix(name, "Mcp-") {
					out.Out.Header[name] = values
				}
			}
			for name, value := range server.Headers {
				out.Out.Header.Set(name, value)
			}
			out.Out.Host = cmp.Or(out.Out.Header.Get("Host"), out.Out.URL.Host)
		},
		ModifyResponse: func(resp *http.Response) error {
			if note(""); resp.StatusCode >= 300 {
				note(fmt.Sprintf("Its URL answered %d %s.", resp.StatusCode, http.StatusText(resp.StatusCode)))
			}
			if resp.StatusCode/100 == 3 {
				return errors.New("the MCP server redirects, and its headers go only to its own URL: give the exact one")
			}
			for _, name := range []string{"Location", "Set-Cookie", "Www-Authenticate"} { // They can hold the secret, or start a sign-in.
				resp.Header.Del(name)
			}
			return nil
		},
		Transport: route.tools,
	})
}
