package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// A check is one thing that a server needs of its host. Its error gives the remedy.
type check struct {
	name     string
	optional bool
	run      func(context.Context) (found string, err error)
}

func doctorCommand(opts *options) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run a server",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var result error
			for _, c := range hostChecks(*opts) {
				mark := "ok"
				found, err := c.run(cmd.Context())
				switch {
				case err != nil && c.optional:
					mark, found = "note", err.Error()
				case err != nil:
					mark, found, result = "FAIL", err.Error(), exitFailure
				}
				fmt.Printf("%-5s %-15s %s\n", mark, c.name, strings.ReplaceAll(found, "\n", "\n"+strings.Repeat(" ", 22)))
			}
			return result
		},
	}
}
