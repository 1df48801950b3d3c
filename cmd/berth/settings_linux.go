package main

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/registry"
)

// networkSettings joins berth.toml's network with the machine's registries.
func networkSettings(ctx context.Context, file *config.File) (gateway.Network, error) {
	n := gateway.Network{Default: gateway.Policy(file.Network.Default), Ceiling: gateway.Policy(file.Network.Ceiling)}
	if err := errors.Join(n.Default.Check(), n.Ceiling.Check()); err != nil {
		return n, fmt.Errorf("%s: %w", file.Path, err)
	}
	for _, agent := range file.Agents {
		n.Listed, n.Tools = append(n.Listed, gateway.Policy(agent.Network)), append(n.Tools, agent.Tools.URLs()...)
	}
	for i, c := range file.Network.Credentials {
		credential, err := readCredential(file, c)
		if err != nil {
			return n, fmt.Errorf("%s: network.credentials, entry %d: %w", file.Path, i+1, err)
		}
		n.Credentials = append(n.Credentials, credential)
	}
	n.Registries, n.RegistryTenants = registry.Discover(ctx), file.Network.RegistryTenants
	return n, nil
}

func readCredential(file *config.File, c config.Credential) (gateway.Credential, error) {
	token := variable(c.TokenEnv)
	u, err := url.Parse(c.URL)
	result := gateway.Credential{URL: u, Header: "Authorization", Value: "Bearer " + token, Tenants: c.Tenants}
	switch {
	case err != nil || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.Scheme != "https" && u.Scheme != "http":
		return result, errors.New(`url must be a server alone, such as "https://git.example.com"`)
	case c.TokenEnv == "":
		return result, errors.New("token_env must name the variable that holds the token")
	case token == "":
		return result, fmt.Errorf("the variable %s is not set: export it, or put it in a .env beside this file", c.TokenEnv)
	case !httpguts.ValidHeaderFieldValue(token):
		return result, fmt.Errorf("the variable %s is not one line", c.TokenEnv)
	case c.Header != "" && (c.Username != "" || !httpguts.ValidHeaderFieldName(c.Header)):
		return result, errors.New("header must be a header's name, and cannot go with username")
	case c.Header != "":
		result.Header, result.Value = c.Header, token
	case c.Username != "":
		result.Value = gateway.BasicAuth(c.Username, token)
	}
	if c.CAFile == "" {
		return result, nil
	}
	pem, err := os.ReadFile(file.Resolve(c.CAFile))
	if result.RootCAs = x509.NewCertPool(); err == nil && !result.RootCAs.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("%s holds no PEM certificate", c.CAFile)
	}
	return result, err
}

// namedAgents reads and checks berth.toml's agents. Each is built when it is
// first used. A broken one stops serve, but not a command that has no use for it.
func namedAgents(file *config.File, backend api.Backend) (map[string]*api.Agent, error) {
	agents := make(map[string]*api.Agent)
	for _, name := range file.AgentNames() {
		a := file.Agents[name]
		agent := &api.Agent{TurnTimeout: a.Limits.TurnTimeout.Duration, StallTimeout: a.Limits.StallTimeout.Duration, CallTimeout: a.Limits.CallTimeout.Duration}
		if agent.Build, agent.Err = file.Build(name); agent.Err == nil {
			var err error
			if agent.Chat, err = a.Chat(os.Getenv); err == nil {
				err = backend.CheckAgent(agent)
			}
			if err != nil {
				agent.Err = fmt.Errorf("%s: agents.%s: %w", file.Path, name, err)
			}
		}
		if agents[name] = agent; agent.Err != nil && !backend.Temporary {
			return nil, agent.Err
		}
		backend.Snapshots.Pin(a.Base)
	}
	return agents, nil
}
