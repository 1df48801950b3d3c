package server

import (
	"context"
	"log/slog"
	"os"
	"time"
)

// Serve runs a server until ctx ends, and then gives its turns cfg.ShutdownGrace. It calls ready once,
// when the server first takes requests. Each signal from reloads has it take up the agents of its berth.toml.
// A node that loses its lease is replaced by a new one.
func Serve(ctx context.Context, cfg Config, reloads <-chan os.Signal, ready func(*Server)) error {
	defer enterScope(ctx, cfg)() // Do this here, so that the cgroup survives a rejoin.
	s, err := Open(ctx, cfg)
	if err != nil {
		return err
	}
	for ready(s); s != nil; {
		select {
		case <-reloads:
			s.reloadAndLog(ctx)
		case <-s.lost:
			s = rejoin(ctx, s, cfg)
		case <-ctx.Done():
			slog.Info("shutting down", "grace", cfg.ShutdownGrace)
			grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), cfg.ShutdownGrace)
			defer cancel()
			s.Close(grace)
			return nil
		}
	}
	return nil
}

// reloadAndLog is [Server.Reload] with nobody to answer.
func (s *Server) reloadAndLog(ctx context.Context) {
	result, err := s.Reload(ctx)
	if err != nil {
		slog.Error("cannot take up the agents of berth.toml", "error", err)
		return
	}
	for _, warning := range result.Warnings {
		slog.Warn(warning)
	}
	for _, agent := range result.Agents {
		if agent.Change != "unchanged" {
			slog.Info("an agent was "+agent.Change, "agent", agent.Name, "version", agent.Version)
		}
	}
	slog.Info("took up the agents of berth.toml", "file", result.Path)
}

// rejoin replaces a node that has lost its lease by a new one. It returns nil if ctx ends first.
func rejoin(ctx context.Context, lost *Server, cfg Config) *Server {
	none, cancel := context.WithCancel(ctx)
	cancel()
	lost.Close(none)
	cfg.Listen, cfg.rejoining = lost.addr, true
	for ctx.Err() == nil {
		s, err := Open(ctx, cfg)
		if err == nil {
			return s
		}
		slog.Error("cannot rejoin the cluster", "error", err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}
