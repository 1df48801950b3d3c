package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
)

const scriptedWarning = "Using the scripted model: the CLI and the sandbox are real, but the replies are canned."

func serveCommand(opts *options) *cobra.Command {
	var verbose bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API",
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
	srv, err := startServer(ctx, opts)
	if err != nil {
		return err
	}
	fmt.Println("berth is listening on", srv.url)
	fmt.Println("Open the console at", srv.signIn)
	if os.Getenv("BERTH_TOKEN") == "" {
		fmt.Println("Its key is in", srv.dir.Join("token"))
	}
	if opts.scripted {
		fmt.Println(scriptedWarning)
	}
	<-ctx.Done()
	slog.Info("shutting down", "grace", opts.shutdownGrace)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), opts.shutdownGrace)
	defer cancel()
	srv.close(grace)
	return nil
}
