package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func buildCommand(opts *options) *cobra.Command {
	var noCache bool
	var names []string
	var builds []berth.Build
	cmd := &cobra.Command{
		Use:   "build [NAME...]",
		Short: "Build agents of berth.toml into snapshots",
		Long:  "Build the named agents of berth.toml, or all of them. Progress goes to standard error, and each snapshot's id to standard output.",
		PreRunE: func(_ *cobra.Command, args []string) error {
			if names = args; len(args) == 0 {
				names = opts.File.AgentNames()
			}
			if len(opts.File.Agents) == 0 {
				return fmt.Errorf("%s is missing, or has no agents: 'berth init' writes one to start from", opts.configPath)
			}
			for _, name := range names {
				build, err := opts.File.Build(name)
				if err != nil {
					return err
				}
				build.NoCache = noCache
				builds = append(builds, build)
			}
			return nil
		},
		RunE: withClient(opts, func(ctx context.Context, client *berth.Client, _ []string) error {
			warnIfStale(opts)
			for i, build := range builds {
				fmt.Fprintln(os.Stderr, bold("Building "+names[i]))
				result, err := client.Build(ctx, build, showBuild)
				if err != nil {
					return fmt.Errorf("%s: %w", names[i], errors.Join(err, context.Cause(ctx)))
				}
				fmt.Println(result.SnapshotID)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&noCache, "no-cache", false, "run every step again")
	return cmd
}

func showBuild(e berth.BuildEvent) {
	switch e.Type {
	case "step.started":
		if *e.Cached {
			e.Name += " (cached)"
		}
		fmt.Fprintf(os.Stderr, "[%d] %s\n", e.Step, printable(e.Name))
	case "step.output":
		fmt.Fprint(os.Stderr, dim(printable(e.Text)))
	case "notice":
		fmt.Fprintln(os.Stderr, bold("warning: "+printable(e.Text)))
	}
}
