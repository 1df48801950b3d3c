package main

import (
	"context"
	"crypto/tls"
	"net/http"
	"sync"

	"github.com/berth/berth/internal/cluster"
)

// doors are where a server takes requests.
type doors struct {
	public *listener
	local  *listener // beside TLS, for local commands: a certificate is not for a loopback address
	peers  *listener // in a cluster
}

func openDoors(ctx context.Context, opts options, secure *tls.Config, h http.Handler) (d doors, err error) {
	if d.public, err = listen(ctx, "--listen", opts.listen, secure, h); err == nil && secure != nil {
		d.local, err = listenLocally(ctx, h)
	}
	if err == nil && clustered() {
		if secure, err = cluster.TLS(sharedSecret()); err == nil {
			d.peers, err = listen(ctx, "--peer-listen", opts.peerListen, secure, cluster.Receive(h))
		}
	}
	if err != nil {
		d.close()
	}
	return d, err
}

func (d doors) close() {
	var closing sync.WaitGroup
	for _, l := range []*listener{d.public, d.local, d.peers} {
		if l != nil {
			closing.Go(l.close)
		}
	}
	closing.Wait()
}
