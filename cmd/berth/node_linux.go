package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/store"
)

type node = cluster.Node

func sharedSecret() string { return variable("BERTH_SECRET") }

// checkNode refuses settings with which a server would not agree with the rest of its cluster.
func checkNode(opts options) error {
	switch {
	case !clustered():
		return nil
	case opts.temporary:
		return errors.New("BERTH_BLOB_URL makes a server one node of a cluster. Set BERTH_URL to use that cluster")
	case variable("BERTH_TOKEN") == "" || sharedSecret() == "":
		return errors.New("a cluster needs BERTH_TOKEN and BERTH_SECRET, each the same on every node: openssl rand -hex 32 makes one")
	case opts.lease < time.Second:
		return errors.New("lease must be at least 1s")
	}
	return nil
}

// join makes the server a node, if it listens for peers.
func (s *server) join(ctx context.Context, opts options, db *store.DB, peers *listener) error {
	if peers == nil {
		return nil
	}
	address, err := peerAddress(opts.peerAddress, peers.addr)
	if err != nil {
		return err
	}
	if s.node, err = cluster.Join(ctx, cluster.Config{DB: db, Secret: sharedSecret(), Address: address, Lease: opts.lease}); err == nil {
		s.own(s.node.Close)
		s.lost = s.node.Lost()
	}
	return err
}

// peerAddress completes the one that the operator has given, if any.
func peerAddress(given string, bound *net.TCPAddr) (_ string, err error) {
	host, port, noPort := net.SplitHostPort(given)
	if noPort != nil {
		host, port = strings.Trim(given, "[]"), strconv.Itoa(bound.Port)
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("peer-address must be a host, perhaps with a port, and %q is not", given)
	}
	if host == "" && bound.IP.IsUnspecified() {
		host, err = os.Hostname()
	}
	return net.JoinHostPort(cmp.Or(host, bound.IP.String()), port), err
}

// takeDuties has a node take its share of the cluster's work, until stop is called, as it must be even on an error.
func (s *server) takeDuties(ctx context.Context, b backend) (stop func(), _ error) {
	if s.node == nil {
		return func() {}, nil
	}
	s.node.Subscribe(cluster.Revoked, func(ctx context.Context, _ string) { _ = b.Accounts.Recheck(ctx) }) // The next beat tries again.
	s.node.Subscribe(cluster.PairMoved, func(ctx context.Context, hash string) { _ = b.RecheckRelay(ctx, hash) })
	return s.node.Serve(ctx, cluster.Duties{
		Room: b.sandboxes.Room, Probe: b.Ping, Evict: b.sandboxes.Evict,
		Adopt: func(ctx context.Context, id string) error {
			return errors.Join(b.Chats.Adopt(ctx, id), b.Plain.Adopt(ctx, id))
		},
		Recheck: []func(context.Context) error{
			b.Chats.Log().Recheck, b.Accounts.Recheck, func(ctx context.Context) error { return b.RecheckRelay(ctx, "") },
		},
	})
}
