package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/server"
)

func doctorCommand(opts *options) *cobra.Command {
	var models bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run a server",
		Long: `Check that this machine can run a server.

With --models, make one tiny call to each model provider instead, and explain a wrong key, URL, model name or API.
The providers bill those calls.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checks := server.Checks
			if models {
				checks = server.ModelChecks
			}
			var result error
			for _, c := range checks(opts.Config) {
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
	return cmd
}
