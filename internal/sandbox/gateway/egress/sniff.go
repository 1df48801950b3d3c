package egress

import (
	"fmt"
	"regexp"
	"time"
)

// greetingWait is how long a tunnel on an unusual port may be silent before its protocol is taken for one in which the server speaks first.
const greetingWait = 2 * time.Second

// tlsHandshake is the first byte that a client of TLS sends.
const tlsHandshake = 0x16

var requestLine = regexp.MustCompile(`^[A-Z]+ (/|\* |http://)`)

// serveRuled serves a tunnel to a server that has rules. A rule names no scheme, so the client's first bytes must tell.
// Another protocol passes as it is, unless it would be a way around a rule's response.
func (p *Proxy) serveRuled(local bufferedConn, route *route, server pattern) {
	wait := greetingWait
	if server.port == defaultPorts["https"] || server.port == defaultPorts["http"] || route.answers(server) {
		wait = time.Minute
	}
	_ = local.SetReadDeadline(time.Now().Add(wait))
	_, _ = local.r.Peek(1)
	first, _ := local.r.Peek(local.r.Buffered())
	_ = local.SetReadDeadline(time.Time{})
	switch {
	case route.ctx.Err() != nil:
	case len(first) > 0 && first[0] == tlsHandshake:
		p.standIn(local, route, "https", server)
	case requestLine.Match(first):
		p.standIn(local, route, "http", server)
	case !route.answers(server):
		if remote, err := p.network.dial(route.ctx, route.check, server); err == nil {
			defer remote.Close()
			splice(route, local, remote)
		}
	case len(first) > 0:
		_, _ = p.report(denial(fmt.Sprintf("The network's rules allow only HTTP and HTTPS to %s.", server)))
	}
}
