package gateway

import "time"

// HurryPings makes the gateway look for dead connections this many times sooner.
func (g *Gateway) HurryPings(factor time.Duration) {
	g.transport.HTTP2.SendPingTimeout /= factor
	g.transport.HTTP2.PingTimeout /= factor
}
