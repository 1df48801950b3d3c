package egress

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

// ServersPath is the path below which, by name, a sandbox reaches an outside MCP server.
const ServersPath = "/mcp/"

// ServerFailure says how the latest request to an MCP server has failed, or is "".
func (p *Proxy) ServerFailure(name string) string {
	cause, _ := p.currentRoute().serverFailures.Load(name)
	text, _ := cause.(string)
	return text
}

// ServeMCP passes a request to one URL, whatever follows the server's name.
func (p *Proxy) ServeMCP(w http.ResponseWriter, r *http.Request) {
	route := p.currentRoute()
	name := strings.TrimPrefix(r.URL.Path, ServersPath)
	server, ok := route.Servers[name]
	if !ok || !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, r.Method) {
		http.Error(w, "berth: there is no such MCP server, or it does not take this method.", http.StatusNotFound)
		return
	}
	note := func(cause string) {
		if r.Method == http.MethodPost { // An MCP server need not support GET or DELETE.
			route.serverFailures.Store(name, cause)
		}
	}
	p.forward(w, r, route, &httputil.ReverseProxy{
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
			for _, name := range []string{"Location", "Set-Cookie", "Www-Authenticate"} { // These headers can leak the secret, or start a sign-in.
				resp.Header.Del(name)
			}
			return nil
		},
		Transport: route.tools,
	})
}
