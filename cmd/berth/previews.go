package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func previewsCommand(opts *options) *cobra.Command {
	var asJSON bool
	list := &cobra.Command{
		Use: "list CHAT|SANDBOX", Aliases: []string{"ls"}, Short: "List the previews of a chat or a sandbox", Args: cobra.ExactArgs(1),
		RunE: anyHolder.with(opts, func(ctx context.Context, w *berth.Workspace, _ []string) error {
			previews, err := w.Previews(ctx)
			if err != nil || asJSON {
				return cmp.Or(err, printEach(previews))
			}
			table := newTable()
			fmt.Fprintln(table, "ID\tOF\tEXPIRES")
			for _, p := range previews {
				fmt.Fprintf(table, "%s\t%s\t%s\n", p.ID, portOr(p.Port, printable(p.Dir)), p.ExpiresAt.Local().Format(time.DateTime))
			}
			return table.Flush()
		}),
	}
	addJSONFlag(&asJSON, list)

	cmd := &cobra.Command{Use: "previews", Short: "Open the web servers and folders of a chat or a sandbox in a browser"}
	cmd.AddCommand(createPreviewCommand(opts), list, &cobra.Command{
		Use: "revoke CHAT|SANDBOX PREVIEW", Short: "End a preview", Args: cobra.ExactArgs(2),
		RunE: anyHolder.with(opts, func(ctx context.Context, w *berth.Workspace, args []string) error {
			return w.RevokePreview(ctx, args[0])
		}),
	})
	return cmd
}

func createPreviewCommand(opts *options) *cobra.Command {
	var what berth.PreviewOptions
	var turn int
	var lifetime time.Duration
	cmd := &cobra.Command{
		Use: "create CHAT|SANDBOX", Short: "Print a link to a port or a folder", Args: cobra.ExactArgs(1),
		Example: "  berth previews create chat_abc --port 5173\n  berth previews create chat_abc --dir artifacts --path /report.html",
	}
	cmd.RunE = anyHolder.with(opts, func(ctx context.Context, w *berth.Workspace, _ []string) error {
		if what.TTLSeconds = int(lifetime.Seconds()); what.TTLSeconds < 1 {
			return fmt.Errorf("--ttl is %v, and must be a second or more", lifetime)
		}
		if cmd.Flags().Changed("turn") {
			what.Turn = &turn
		}
		preview, err := w.NewPreview(ctx, what)
		if err == nil {
			fmt.Println(preview.URL)
		}
		return err
	})
	cmd.Flags().IntVar(&what.Port, "port", 0, "a port of the sandbox")
	cmd.Flags().StringVar(&what.Dir, "dir", "", "a folder of the workspace, to serve as a static site")
	cmd.Flags().IntVar(&turn, "turn", 0, "the folder as of this turn's end (default: as last saved)")
	cmd.Flags().StringVar(&what.Path, "path", "", "where the link leads (default /)")
	cmd.Flags().StringArrayVar(&what.EmbedOrigins, "embed-origin", nil, "an origin whose pages may frame it")
	cmd.Flags().DurationVar(&lifetime, "ttl", time.Hour, "how long the link lasts")
	cmd.MarkFlagsOneRequired("port", "dir")
	return cmd
}
