package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

func transcriptCommand(opts *options) *cobra.Command {
	var asJSON bool
	var which berth.HistoryOptions
	cmd := &cobra.Command{
		Use: "history CHAT", Short: "Print the last messages of a chat's conversation", Args: cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if which.Limit < 1 {
				return fmt.Errorf("--limit must be 1 or more, not %d", which.Limit)
			}
			return nil
		},
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, _ []string) error {
			page, err := chat.History(ctx, which)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(page)
			}
			for _, m := range page.Messages {
				printMessage(m)
			}
			if page.Next != "" {
				fmt.Fprintln(os.Stderr, "For earlier messages, add --cursor", page.Next)
			}
			return nil
		}),
	}
	cmd.Flags().IntVar(&which.Limit, "limit", 20, "the most messages, up to 500")
	cmd.Flags().StringVar(&which.Cursor, "cursor", "", "print those before an earlier page, which gave this")
	addJSONFlag(&asJSON, cmd)
	return cmd
}

func printMessage(m berth.HistoryMessage) {
	who := m.Role
	if m.Role == "assistant" && m.Status != "" && m.Status != string(event.Completed) {
		who += " (" + m.Status + ")"
	}
	if len(m.Files) > 0 {
		who += " (with " + strings.Join(m.Files, ", ") + ")"
	}
	fmt.Printf("[%d] %s\n\n", m.Turn, printable(who+": "+m.Text))
}
