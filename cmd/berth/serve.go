package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
)

const scriptedWarning = "Using the scripted model: the CLI and the sandbox are real, but the replies are canned."

func serveCommand(opts *options) *cobra.Command {
	var verbose bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and the console",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			level := slog.LevelInfo
			if verbose {
				level = slog.LevelDebug
			}
			logAt(level)
			return serve(cmd.Context(), *opts)
		},
	}
	cmd.Flags().AddFlagSet(opts.flags)
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "log each request")
	return cmd
}

func logAt(level slog.Level) {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
}

func serve(ctx context.Context, opts options) error {
	defer enterScope(ctx, opts)() // here, so that it outlasts a node that rejoins
	srv, err := startServer(ctx, opts)
	if err != nil {
		return err
	}
	fmt.Println("berth is listening on", srv.url)
	if srv.signIn != "" {
		fmt.Println("Open the console at", srv.signIn)
	}
	if variable("BERTH_TOKEN") == "" {
		fmt.Println("Its key is in", srv.dir.Join("token"))
	}
	if opts.scripted {
		fmt.Println(scriptedWarning)
	}
	for srv != nil {
		select {
		case <-srv.lost:
			srv = rejoin(ctx, srv, opts)
		case <-ctx.Done():
			slog.Info("shutting down", "grace", opts.shutdownGrace)
			grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), opts.shutdownGrace)
			defer cancel()
			srv.close(grace)
			return nil
		}
	}
	return nil
}

// rejoin replaces a node that has lost its lease by a new one. It returns nil if ctx ends first.
func rejoin(ctx context.Context, lost *server, opts options) *server {
	none, cancel := context.WithCancel(ctx)
	cancel()
	lost.close(none)
	opts.listen = lost.addr
	for ctx.Err() == nil {
		srv, err := startServer(ctx, opts)
		if err == nil {
			return srv
		}
		slog.Error("cannot rejoin the cluster", "error", err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}
