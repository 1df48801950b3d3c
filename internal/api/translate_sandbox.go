package api

import (
	"cmp"
	"strings"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/base/merge"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/service"
	"github.com/berth/berth/internal/sandbox/standalone"
)

// SandboxParams translates the options of a new plain sandbox.
func SandboxParams(wire berth.SandboxOptions) standalone.Params {
	return standalone.Params{
		Name: wire.Name, SnapshotID: strings.TrimSpace(wire.SnapshotID), Project: sourceOf(wire.Source),
		Settings: standalone.Settings{
			Persistent: *cmp.Or(wire.Persistent, new(true)), Timeout: time.Duration(wire.TimeoutSeconds) * time.Second,
			Network: standalone.Network{Policy: egress.Policy(wire.Network), Rules: networkRules(wire.NetworkRules), Credentials: credentials(wire.Credentials)},
			Runtime: strings.TrimSpace(wire.Runtime), Env: wire.Env, Tags: wire.Tags, Ports: wire.Ports,
			Resources: standalone.Resources(wire.Resources), Retention: retention(wire.Retention), Services: services(wire.Services),
		},
	}
}

// SandboxChange translates a patch.
func SandboxChange(wire berth.SandboxPatch) func(*standalone.Settings) error {
	return func(s *standalone.Settings) error {
		s.Persistent = *cmp.Or(wire.Persistent, &s.Persistent)
		s.Timeout = cmp.Or(time.Duration(wire.TimeoutSeconds)*time.Second, s.Timeout)
		s.Env, s.Tags = merge.Strings(s.Env, wire.Env), merge.Strings(s.Tags, wire.Tags)
		s.Services = service.Over(services(wire.Services), s.Services)
		if wire.Network != nil {
			s.Network.Policy = egress.Policy(wire.Network)
		}
		if wire.NetworkRules != nil {
			s.Network.Rules = networkRules(wire.NetworkRules)
		}
		s.Network.Rules = egress.AddRules(s.Network.Rules, networkRules(wire.AddNetworkRules))
		if wire.Credentials != nil {
			s.Network.Credentials = credentials(wire.Credentials)
		}
		if wire.Ports != nil {
			s.Ports = wire.Ports
		}
		if wire.Resources != nil {
			s.Resources = standalone.Resources(*wire.Resources)
		}
		if wire.Retention != nil {
			s.Retention = retention(*wire.Retention)
		}
		return nil
	}
}

func retention(wire berth.Retention) standalone.Retention {
	return standalone.Retention{Lifetime: Lifetime(wire.TTLSeconds), Keep: wire.Keep}
}

// Lifetime translates a snapshot's ttl_seconds, and preserves nil.
func Lifetime(seconds *int) *time.Duration {
	if seconds == nil {
		return nil
	}
	return new(time.Duration(*seconds) * time.Second)
}

func networkRules(wire []berth.NetworkRule) []egress.Rule {
	pair := func(p berth.PairMatch) egress.Pair {
		return egress.Pair{Key: egress.Matcher(p.Key), Value: egress.Matcher(p.Value)}
	}
	return Each(wire, func(r berth.NetworkRule) egress.Rule {
		match := egress.Match{Path: egress.Matcher(r.Match.Path), Methods: r.Match.Methods, Query: Each(r.Match.Query, pair), Headers: Each(r.Match.Headers, pair)}
		return egress.Rule{Host: r.Host, Match: match, Headers: r.Headers, Response: (*egress.Response)(r.Response)}
	})
}
