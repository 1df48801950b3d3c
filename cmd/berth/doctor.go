package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/server"
)

func doctorCommand(opts *options) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run a server",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var result error
			for _, c := range server.Checks(opts.Config) {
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
}
