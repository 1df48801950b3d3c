package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func buildsCommand(opts *options) *cobra.Command {
	var asJSON bool
	var filter berth.BuildFilter
	list := withClient(opts, func(ctx context.Context, client *berth.Client, _ []string) error {
		page, err := client.Builds(ctx, filter)
		if err != nil || asJSON {
			return cmp.Or(err, printEach(page.Builds))
		}
		return printBuilds(page.Builds)
	})
	cmd := &cobra.Command{Use: "builds", Short: "List and cancel builds, and show their logs", Args: cobra.NoArgs, RunE: list}
	listCmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List builds, newest first", Args: cobra.NoArgs, RunE: list}
	for _, c := range []*cobra.Command{cmd, listCmd} {
		addJSONFlag(&asJSON, c)
		c.Flags().StringVar(&filter.Agent, "agent", "", "list only those of this named agent")
		c.Flags().StringVar((*string)(&filter.Status), "status", "", "list only those that are running, completed, failed or cancelled")
		c.Flags().IntVar(&filter.Limit, "limit", 50, "how many, up to 500")
	}
	cmd.AddCommand(listCmd, buildLogCommand(opts), &cobra.Command{
		Use: "cancel ID...", Short: "Stop running builds", Args: cobra.MinimumNArgs(1),
		RunE: withEach(opts, func(ctx context.Context, client *berth.Client, id string) error { return client.CancelBuild(ctx, id) }),
	})
	return cmd
}

func printBuilds(builds []berth.BuildInfo) error {
	table := newTable()
	fmt.Fprintln(table, "ID\tAGENT\tVERSION\tSTATUS\tSNAPSHOT\tSTARTED")
	for _, b := range builds {
		version, status := "-", string(b.Status)
		if b.Agent != "" {
			version = fmt.Sprint(b.AgentVersion)
		}
		if b.Status == berth.BuildFailed {
			status += " (" + b.Error.Code + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", b.ID, cmp.Or(b.Agent, "-"), version, status, cmp.Or(b.SnapshotID, "-"), b.CreatedAt.Local().Format(time.DateTime))
	}
	return table.Flush()
}

func buildLogCommand(opts *options) *cobra.Command {
	var follow, asJSON bool
	show := func(e berth.BuildEvent) {
		switch {
		case asJSON:
			_ = printJSON(e) // A closed pipe ends the program.
		case e.SnapshotID != "":
			fmt.Println("Built", e.SnapshotID)
		case e.Error != nil && !follow:
			fmt.Println(printable(e.Error.Message))
		default:
			printBuildEvent(os.Stdout, e)
		}
	}
	cmd := &cobra.Command{
		Use: "log ID", Aliases: []string{"logs"}, Short: "Print a build's log", Args: cobra.ExactArgs(1),
		RunE: withEach(opts, func(ctx context.Context, client *berth.Client, id string) error {
			if follow {
				_, err := client.FollowBuild(ctx, id, show)
				return err
			}
			log, err := client.BuildLog(ctx, id)
			for _, e := range log {
				show(e)
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the build has ended, and fail if it has")
	addJSONFlag(&asJSON, cmd)
	return cmd
}

func printBuildEvent(w io.Writer, e berth.BuildEvent) {
	switch e.Type {
	case "step.started":
		if *e.Cached {
			e.Name += " (cached)"
		}
		fmt.Fprintf(w, "[%d] %s\n", e.Step, printable(e.Name))
	case "step.output":
		if e.Text = printable(e.Text); w == os.Stderr {
			e.Text = dim(e.Text)
		}
		fmt.Fprint(w, e.Text)
	case "notice":
		fmt.Fprintln(w, "warning:", printable(e.Text))
	}
}
