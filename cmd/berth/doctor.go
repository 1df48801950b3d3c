package main

import (
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/server"
)

func doctorCommand(opts *options) *cobra.Command {
	var models bool
	var cli string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run a server",
		Long: `Check that this machine can run a server.

With --models, make one tiny call to each model provider instead, and explain a wrong key, URL, model name or API.
The providers bill those calls.

With --cli, try that CLI instead: text, usage, a command, an edit, a cancel, resuming, an MCP tool and approvals. It runs
in a sandbox of a temporary server, on the scripted model, so it needs no key and leaves your chats alone.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var checks iter.Seq[server.Check]
			switch {
			case cmd.Flags().Changed("cli"):
				logAt(slog.LevelWarn)
				checks = server.CLIChecks(opts.Config, cli)
			case models:
				checks = slices.Values(server.ModelChecks(opts.Config))
			default:
				checks = slices.Values(server.Checks(opts.Config))
			}
			var result error
			for c := range checks {
				mark := "ok"
				found, err := c.Run(cmd.Context())
				switch {
				case err != nil && c.Optional:
					mark, found = "note", err.Error()
				case err != nil:
					mark, found, result = "FAIL", err.Error(), exitFailure
				}
				fmt.Printf("%-5s %-15s %s\n", mark, c.Name, strings.ReplaceAll(found, "\n", "\n"+strings.Repeat(" ", 22)))
			}
			return result
		},
	}
	cmd.Flags().BoolVar(&models, "models", false, "call each model provider, in place of the checks of the machine")
	cmd.Flags().StringVar(&cli, "cli", "", "try this CLI on the scripted model, in place of the checks of the machine")
	cmd.MarkFlagsMutuallyExclusive("models", "cli")
	return cmd
}
