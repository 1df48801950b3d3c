package main

import (
	"context"
	"fmt"
	"os"
	"path"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

// historyCommands are the subcommands of chats that work on checkpoints.
func historyCommands(opts *options) []*cobra.Command {
	var turn, from, to int
	var dir, output string
	fork := &cobra.Command{
		Use: "fork CHAT", Short: "Make a new chat as of a turn, and print its id", Args: cobra.ExactArgs(1),
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, _ []string) error {
			fork, err := chat.Fork(ctx, berth.ForkOptions{Turn: &turn})
			if err == nil {
				fmt.Println(fork.ID)
			}
			return err
		}),
	}
	rewind := &cobra.Command{
		Use: "rewind CHAT TURN", Short: "Take a chat's files and conversation back to the end of a turn", Args: cobra.ExactArgs(2),
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, args []string) error {
			turn, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("%q is not a turn's number", args[0])
			}
			return chat.Rewind(ctx, turn)
		}),
	}
	diff := &cobra.Command{
		Use: "diff CHAT", Short: "Print a patch between two turns, for git apply", Args: cobra.ExactArgs(1),
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, _ []string) error {
			patch, err := chat.Diff(ctx, from, to, dir)
			if err == nil {
				_, err = os.Stdout.Write(patch)
			}
			return err
		}),
	}
	download := &cobra.Command{
		Use: "download CHAT [PATH]", Short: "Save a file or a directory (default: artifacts) as of a turn", Args: cobra.RangeArgs(1, 2),
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, args []string) error {
			return download(ctx, chat, path.Clean(append(args, "artifacts")[0]), turn, output)
		}),
	}
	for _, cmd := range []*cobra.Command{fork, download} {
		cmd.Flags().IntVar(&turn, "turn", berth.Latest, "the turn; -1 is the latest")
	}
	diff.Flags().IntVar(&from, "from", 0, "the turn to start from; 0 is the chat's start")
	diff.Flags().IntVar(&to, "to", berth.Latest, "the turn to end at; -1 is the latest")
	diff.Flags().StringVar(&dir, "path", "", "a directory below /workspace")
	download.Flags().StringVarP(&output, "output", "o", ".", `the directory to save in, or "-" for standard output`)
	return []*cobra.Command{fork, rewind, diff, download}
}
