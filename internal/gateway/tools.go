package gateway

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/tenant"
)

// The gateway's paths for an agent's tools.
const (
	RelayPath   = "/relay"
	CallsPath   = "/calls"
	ServersPath = "/mcp/" // and a server's name
)

// Access is all that a sandbox may reach besides the model.
type Access struct {
	Policy Policy
	// Also, if set, is a URL whose host and port are allowed too: an outside relay, or a sandbox's source.
	Also string
	// Servers are reached below [ServersPath], and in no other way.
	Servers map[string]Server
}

// A Server is an MCP server on HTTP, with headers that the sandbox never sees.
type Server struct {
	URL     string
	Headers map[string]string
}

// CheckAccess reports access that is malformed, or asks for more than the ceiling.
func (g *Gateway) CheckAccess(a Access) error {
	addresses := []string{a.Also}
	for _, server := range a.Servers {
		addresses = append(addresses, server.URL)
	}
	for _, address := range addresses {
		switch target, ok := parseTarget(address); {
		case address == "":
		case !ok:
			return fault.BadRequest("A URL has a host or port that is not valid.")
		case !g.egress.allows(g.egress.Ceiling, target):
			return fault.Forbidden.New("network_not_allowed", "%s is more than this server allows, which is: %s.", target, g.egress.Ceiling)
		}
	}
	return g.CheckPolicy(a.Policy)
}

func parseTarget(address string) (pattern, bool) {
	u, err := url.Parse(address)
	if err != nil {
		return pattern{}, false
	}
	return targetOf(u)
}

// dialTool connects to a server that a request has named for the sandbox's tools or source. The operator's
// own app may have those on a private network, though not where clouds keep their metadata.
func (r *route) dialTool(ctx context.Context, target pattern) (net.Conn, error) {
	e := r.egress
	mayBePrivate := r.tenant == tenant.Operator || e.tools.cover(target)
	return e.connect(ctx, target, func(a netip.Addr) bool {
		a = a.Unmap()
		return e.listed.cover(target) || isPublic(a) && (mayBePrivate || !isOwn(a)) || mayBePrivate && (a.IsLoopback() || a.IsPrivate() && !metadataRange.Contains(a))
	})
}

var metadataRange = netip.MustParsePrefix("fd00:ec2::/32")

// serveCall passes a request to the turn that is running.
func (l *Link) serveCall(w http.ResponseWriter, r *http.Request) {
	lease := l.enter()
	if lease != nil {
		defer lease.calls.Done()
	}
	if lease == nil || lease.Calls == nil {
		relay.Refuse(w, fault.Conflict.New("no_turn", "The client can be called only while a turn runs."))
		return
	}
	ctx, done := lease.bound(w, r)
	defer done()
	lease.Calls.ServeHTTP(w, r.WithContext(ctx))
}

// serveMCP passes a request to one URL, whatever follows the server's name.
func (l *Link) serveMCP(w http.ResponseWriter, r *http.Request) {
	route := l.currentRoute()
	server, ok := route.Servers[strings.TrimPrefix(r.URL.Path, ServersPath)]
	if !ok || !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, r.Method) {
		http.Error(w, "berth: there is no such MCP server, or it does not take this method.", http.StatusNotFound)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(route.ctx, cancel)()
	proxy := &httputil.ReverseProxy{
		Rewrite: func(out *httputil.ProxyRequest) {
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
			for _, name := range []string{"Location", "Set-Cookie", "Www-Authenticate"} { // They can hold the secret, or start a sign-in.
				resp.Header.Del(name)
			}
			return nil
		},
		Transport: route.tools, FlushInterval: -1, ErrorLog: l.server.ErrorLog,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { l.refuseProxy(w, err) },
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}
