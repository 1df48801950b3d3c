package server

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/scripted"
	"github.com/berth/berth/internal/server/config"
)

func (s *Server) openGateway(ctx context.Context, accounts *account.Service) (*gateway.Gateway, error) {
	var scriptedURL string
	if s.cfg.Scripted {
		scriptedModel, err := listenLocally(ctx, new(scripted.Model))
		if err != nil {
			return nil, err
		}
		s.onClose(scriptedModel.Close)
		scriptedURL = scriptedModel.URL
	}
	providers, err := s.cfg.readProviders(scriptedURL)
	if err != nil {
		return nil, err
	}
	network, err := networkSettings(ctx, s.cfg)
	if err != nil {
		return nil, err
	}
	network.Refused = accounts.RecordRefusal
	gw := gateway.New(providers, network)
	s.onClose(gw.Close)
	if !s.cfg.Temporary {
		warnOfMissingKeys(providers)
	}
	if err := gw.CheckPolicy(network.Default); err != nil {
		return nil, fmt.Errorf("%s: %w", s.cfg.File.Path, err)
	}
	return gw, nil
}

// networkSettings joins berth.toml's network with the machine's registries.
func networkSettings(ctx context.Context, cfg Config) (egress.Config, error) {
	file := cfg.File
	n := egress.Config{Default: egress.Policy(file.Network.Default), Ceiling: egress.Policy(file.Network.Ceiling)}
	if err := errors.Join(n.Default.Check(), n.Ceiling.Check()); err != nil {
		return n, fmt.Errorf("%s: %w", file.Path, err)
	}
	for i, c := range file.Network.Credentials {
		credential, err := readCredential(cfg, c)
		if err != nil {
			return n, fmt.Errorf("%s: network.credentials, entry %d: %w", file.Path, i+1, err)
		}
		n.Credentials = append(n.Credentials, credential)
	}
	if file.Network.UseProxy {
		variable := func(name string) string { return cmp.Or(cfg.Getenv(name), cfg.Getenv(strings.ToLower(name))) }
		proxy := httpproxy.Config{HTTPSProxy: variable("HTTPS_PROXY"), HTTPProxy: variable("HTTP_PROXY"), NoProxy: variable("NO_PROXY")}
		if proxy.HTTPSProxy == "" || strings.HasPrefix(proxy.HTTPSProxy, "socks") {
			return n, fmt.Errorf("%s: network.use_proxy needs the URL of an HTTP proxy in HTTPS_PROXY", file.Path)
		}
		n.Upstream = proxy.ProxyFunc()
	}
	n.Registries, n.RegistryTenants = cfg.Registries(ctx), file.Network.RegistryTenants
	return n, nil
}

func readCredential(cfg Config, c config.Credential) (egress.OperatorCredential, error) {
	token := cfg.variable(c.TokenEnv)
	result := egress.OperatorCredential{
		Credential: egress.Credential{URL: c.URL, Token: token, Username: c.Username, Header: c.Header, ReadOnly: c.ReadOnly}, Tenants: c.Tenants,
	}
	switch {
	case c.TokenEnv == "":
		return result, errors.New("token_env must name the variable that holds the token")
	case token == "":
		return result, fmt.Errorf("the variable %s is not set: export it, or put it in a .env beside this file", c.TokenEnv)
	}
	if err := result.Check(); err != nil {
		return result, err
	}
	if c.CAFile == "" {
		return result, nil
	}
	pem, err := os.ReadFile(cfg.File.Resolve(c.CAFile))
	if result.RootCAs = x509.NewCertPool(); err == nil && !result.RootCAs.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("%s holds no PEM certificate", c.CAFile)
	}
	return result, err
}
