package main

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/server"
)

const scriptedWarning = "Using the scripted model: the CLI and the sandbox are real, but the replies are canned."

func serveCommand(opts *options) *cobra.Command {
	var verbose bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and the console",
		Long:  "Serve the HTTP API and the console. SIGHUP has it take up the agents of berth.toml again.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			level := slog.LevelInfo
			if verbose {
				level = slog.LevelDebug
			}
			logAt(level)
			hangUps := make(chan os.Signal, 1)
			signal.Notify(hangUps, syscall.SIGHUP)
			defer signal.Stop(hangUps)
			return server.Serve(cmd.Context(), opts.Config, hangUps, func(s *server.Server) { announce(s, opts.Scripted) })
		},
	}
	cmd.Flags().AddFlagSet(opts.flags)
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "log each request")
	return cmd
}

func logAt(level slog.Level) {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
}

// announce tells the operator how to reach a server that has started.
func announce(s *server.Server, scripted bool) {
	fmt.Println("berth is listening on", s.URL)
	if s.SignInURL != "" {
		fmt.Println("Open the console at", s.SignInURL)
	}
	if variable("BERTH_TOKEN") == "" {
		fmt.Println("Its key is in", s.Dir.Join("token"))
	}
	if scripted {
		fmt.Println(scriptedWarning)
	}
}
