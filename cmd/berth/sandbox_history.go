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

// sessionCommands are the subcommands of sandboxes that work on sessions.
func sessionCommands(opts *options) []*cobra.Command {
	var asJSON bool
	var by wholeSeconds
	list := &cobra.Command{
		Use: "sessions SANDBOX", Short: "List a sandbox's sessions, newest first", Args: cobra.ExactArgs(1),
		RunE: withSandbox(opts, func(ctx context.Context, box *berth.Sandbox, _ []string) error {
			return printList(box.Sessions(ctx), asJSON, "SESSION\tSTARTED\tEXPIRES\tSTOPPED\tREASON", func(s berth.Session) string {
				return fmt.Sprintf("%d\t%s\t%s\t%s\t%s", s.Number, localTime(s.StartedAt), localTime(s.ExpiresAt), localTime(s.StoppedAt), cmp.Or(s.StopReason, "-"))
			})
		}),
	}
	addJSONFlag(&asJSON, list)
	return []*cobra.Command{
		list,
		{
			Use: "stop SANDBOX...", Short: "End sandboxes' sessions; only persistent ones keep their files", Args: cobra.MinimumNArgs(1),
			RunE: withEachSandbox(opts, func(ctx context.Context, box *berth.Sandbox) error {
				_, err := box.Stop(ctx)
				return err
			}),
		},
		{
			Use: "resume SANDBOX...", Short: "Start sandboxes that have stopped", Args: cobra.MinimumNArgs(1),
			RunE: withEachSandbox(opts, func(ctx context.Context, box *berth.Sandbox) error {
				_, err := box.Resume(ctx)
				return err
			}),
		},
		{
			Use: "extend SANDBOX DURATION", Short: "Put off the timeout of a sandbox's running session", Args: cobra.ExactArgs(2),
			PreRunE: func(_ *cobra.Command, args []string) error { return by.Set(args[1]) },
			RunE: withSandbox(opts, func(ctx context.Context, box *berth.Sandbox, _ []string) error {
				_, err := box.Extend(ctx, time.Duration(by)*time.Second)
				return err
			}),
		},
	}
}

// sandboxSnapshotCommands are the subcommands of sandboxes that work on snapshots.
func sandboxSnapshotCommands(opts *options) []*cobra.Command {
	var asJSON bool
	var ttl wholeSeconds
	take := &cobra.Command{
		Use: "snapshot SANDBOX", Short: "Stop a sandbox, keep its files as a snapshot, and print the snapshot's id", Args: cobra.ExactArgs(1),
		RunE: withSandbox(opts, func(ctx context.Context, box *berth.Sandbox, _ []string) error {
			snap, err := box.TakeSnapshot(ctx, berth.SnapshotOptions{TTLSeconds: ttl.ifSet()})
			if err == nil {
				fmt.Println(snap.ID)
			}
			return err
		}),
	}
	take.Flags().Var(&ttl, "ttl", "how long the snapshot lasts (default: as the sandbox's others, or for ever)")
	list := &cobra.Command{
		Use: "snapshots SANDBOX", Short: "List a sandbox's snapshots, automatic ones included, newest first", Args: cobra.ExactArgs(1),
		RunE: withSandbox(opts, func(ctx context.Context, box *berth.Sandbox, _ []string) error {
			return printList(box.Snapshots(ctx), asJSON, "ID\tAUTOMATIC\tSIZE\tCREATED\tEXPIRES", func(s berth.Snapshot) string {
				return fmt.Sprintf("%s\t%t\t%s\t%s\t%s", s.ID, s.Automatic, humanize.Bytes(uint64(s.Size)), localTime(s.CreatedAt), localTime(s.ExpiresAt))
			})
		}),
	}
	addJSONFlag(&asJSON, list)
	return []*cobra.Command{take, list, {
		Use: "rollback SANDBOX SNAPSHOT", Short: "Stop a sandbox, and have its next session begin with a snapshot's files", Args: cobra.ExactArgs(2),
		RunE: withSandbox(opts, func(ctx context.Context, box *berth.Sandbox, args []string) error {
			_, err := box.Rollback(ctx, args[0])
			return err
		}),
	}}
}
