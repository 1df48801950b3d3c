package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func snapshotsCommand(opts *options) *cobra.Command {
	var asJSON bool
	var prune berth.PruneOptions
	list := withClient(opts, func(ctx context.Context, client *berth.Client, _ []string) error {
		return listSnapshots(ctx, client, asJSON)
	})
	cmd := &cobra.Command{Use: "snapshots", Short: "List, inspect, remove and prune snapshots", Args: cobra.NoArgs, RunE: list}
	listCmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List snapshots, newest first", Args: cobra.NoArgs, RunE: list}
	addJSONFlag(&asJSON, cmd, listCmd)
	pruneCmd := &cobra.Command{
		Use: "prune", Short: "Delete the builds' cached steps", Args: cobra.NoArgs,
		RunE: withClient(opts, func(ctx context.Context, client *berth.Client, _ []string) error {
			result, err := client.Prune(ctx, prune)
			if err == nil {
				fmt.Println("Deleted:", result.Deleted)
			}
			return err
		}),
	}
	pruneCmd.Flags().BoolVar(&prune.All, "all", false, "also delete every snapshot that is not in use")
	cmd.AddCommand(listCmd, pruneCmd,
		&cobra.Command{
			Use: "inspect ID", Aliases: []string{"show"}, Short: "Describe a snapshot, as JSON", Args: cobra.ExactArgs(1),
			RunE: withClient(opts, inspectSnapshot),
		},
		&cobra.Command{
			Use: "remove ID...", Aliases: []string{"rm", "delete"}, Short: "Delete snapshots that are not in use", Args: cobra.MinimumNArgs(1),
			RunE: withEach(opts, func(ctx context.Context, client *berth.Client, id string) error {
				return client.DeleteSnapshot(ctx, id)
			}),
		},
	)
	return cmd
}

func inspectSnapshot(ctx context.Context, client *berth.Client, args []string) error {
	snap, err := client.Snapshot(ctx, args[0])
	if err != nil {
		return err
	}
	return printIndented(snap)
}

func listSnapshots(ctx context.Context, client *berth.Client, asJSON bool) error {
	snapshots, err := client.Snapshots(ctx)
	if err != nil {
		return err
	}
	if asJSON {
		return printEach(snapshots)
	}
	table := newTable()
	fmt.Fprintln(table, "ID\tKIND\tCLI\tSIZE\tSOURCE\tCREATED\t")
	for _, s := range snapshots {
		var note string
		if s.Default {
			note = "default"
		} else if s.InUse {
			note = "in use"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			s.ID, s.Kind, cmp.Or(s.CLI, "-"), humanize.Bytes(uint64(s.Size)), s.Source, s.CreatedAt.Local().Format(time.DateTime), note)
	}
	return table.Flush()
}
