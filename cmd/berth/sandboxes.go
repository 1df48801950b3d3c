package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func sandboxesCommand(opts *options) *cobra.Command {
	var asJSON bool
	var filter berth.SandboxFilter
	list := withClient(opts, func(ctx context.Context, client *berth.Client, _ []string) error {
		return printList(client.Sandboxes(ctx, filter), asJSON, "NAME\tSTATUS\tPERSISTENT\tUPDATED\tCHAT", func(box *berth.Sandbox) string {
			return fmt.Sprintf("%s\t%s\t%t\t%s\t%s", box.Name, box.Status, box.Persistent, localTime(box.UpdatedAt), cmp.Or(box.ChatID, "-"))
		})
	})
	cmd := &cobra.Command{Use: "sandboxes", Short: "Make, use, stop, resume, fork and remove sandboxes that have no chat", Args: cobra.NoArgs, RunE: list}
	listCmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List sandboxes, those of chats included, newest first", Args: cobra.NoArgs, RunE: list}
	addJSONFlag(&asJSON, cmd, listCmd)
	for _, c := range []*cobra.Command{cmd, listCmd} {
		c.Flags().StringToStringVar(&filter.Tags, "tag", nil, "list only sandboxes with this KEY=VALUE")
		c.Flags().StringVar(&filter.NamePrefix, "name-prefix", "", "list only sandboxes whose names begin with this")
		c.Flags().StringVar((*string)(&filter.Status), "status", "", "list only sandboxes that are running, or stopped")
	}
	cmd.AddCommand(sessionCommands(opts)...)
	cmd.AddCommand(sandboxSnapshotCommands(opts)...)
	cmd.AddCommand(fileCommands(opts, sandboxHolder)...)
	cmd.AddCommand(listCmd, createSandboxCommand(opts), updateSandboxCommand(opts),
		execCommand(opts, sandboxHolder), shellCommand(opts, sandboxHolder), sandboxDownloadCommand(opts),
		&cobra.Command{
			Use: "show SANDBOX", Aliases: []string{"inspect"}, Short: "Describe a sandbox, with its ports' URLs, as JSON", Args: cobra.ExactArgs(1),
			RunE: withSandbox(opts, func(_ context.Context, box *berth.Sandbox, _ []string) error { return printIndented(box) }),
		},
		&cobra.Command{
			Use: "fork SANDBOX [NAME]", Short: "Make a sandbox with another's present files and settings, and print its id", Args: cobra.RangeArgs(1, 2),
			RunE: withSandbox(opts, func(ctx context.Context, box *berth.Sandbox, args []string) error {
				return printMade(box.Fork(ctx, berth.SandboxForkOptions{Name: append(args, "")[0]}))
			}),
		},
		&cobra.Command{
			Use: "remove SANDBOX...", Aliases: []string{"rm", "delete"}, Short: "Delete sandboxes, with their files and automatic snapshots", Args: cobra.MinimumNArgs(1),
			RunE: withEachSandbox(opts, func(ctx context.Context, box *berth.Sandbox) error { return box.Delete(ctx) }),
		},
	)
	return cmd
}

// withSandbox is withClient for a command whose first argument is a sandbox.
func withSandbox(opts *options, f func(ctx context.Context, box *berth.Sandbox, rest []string) error) func(*cobra.Command, []string) error {
	return withClient(opts, func(ctx context.Context, client *berth.Client, args []string) error {
		box, err := client.Sandbox(ctx, args[0])
		if err != nil {
			return err
		}
		return f(ctx, box, args[1:])
	})
}

// withEachSandbox is withEach for arguments that are sandboxes.
func withEachSandbox(opts *options, f func(context.Context, *berth.Sandbox) error) func(*cobra.Command, []string) error {
	return withEach(opts, func(ctx context.Context, client *berth.Client, name string) error {
		box, err := client.Sandbox(ctx, name)
		if err != nil {
			return err
		}
		return f(ctx, box)
	})
}

// printMade prints a sandbox's id, and for people its ports' URLs.
func printMade(box *berth.Sandbox, err error) error {
	if err != nil {
		return err
	}
	fmt.Println(box.ID)
	for _, route := range box.Routes {
		fmt.Fprintf(os.Stderr, "Port %d is at %s\n", route.Port, route.URL)
	}
	return nil
}

func sandboxDownloadCommand(opts *options) *cobra.Command {
	cmd := &cobra.Command{Use: "download SANDBOX PATH", Short: "Save a file or a directory of a sandbox's workspace", Args: cobra.ExactArgs(2)}
	output := addOutputFlag(cmd)
	cmd.RunE = sandboxHolder.with(opts, func(ctx context.Context, w *berth.Workspace, args []string) error {
		return download(ctx, w, args[0], berth.Now, *output)
	})
	return cmd
}
