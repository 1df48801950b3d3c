package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

// historyCommands are the subcommands of chats that work on a chat's past.
func historyCommands(opts *options) []*cobra.Command {
	var turn int
	var output *string
	var version berth.VersionRef
	fork := &cobra.Command{
		Use: "fork CHAT", Short: "Make a new chat as of a turn, and print its id", Args: cobra.ExactArgs(1),
		RunE: withEach(opts, func(ctx context.Context, client *berth.Client, id string) error {
			chat, err := client.Chat(ctx, id)
			if err != nil {
				return err
			}
			warnOfBuild(ctx, client, chat, version)
			fork, err := chat.Fork(ctx, berth.ForkOptions{Turn: &turn, AgentVersion: version})
			if err == nil {
				fmt.Println(fork.ID)
			}
			return err
		}),
	}
	download := &cobra.Command{
		Use: "download CHAT [PATH]", Short: "Save a file or a directory (default: artifacts) as of a turn", Args: cobra.RangeArgs(1, 2),
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, args []string) error {
			return download(ctx, &chat.Workspace, append(args, "artifacts")[0], turn, *output)
		}),
	}
	for _, cmd := range []*cobra.Command{fork, download} {
		cmd.Flags().IntVar(&turn, "turn", berth.Latest, "the turn; -1 is the latest")
	}
	fork.Flags().Var(versionFlag{&version}, "agent-version", "put its files on this version of its agent, a number or latest")
	output = addOutputFlag(download)
	return []*cobra.Command{transcriptCommand(opts), fork, rewindCommand(opts), diffCommand(opts), download}
}

func rewindCommand(opts *options) *cobra.Command {
	var to berth.RewindOptions
	var before int
	cmd := &cobra.Command{
		Use: "rewind CHAT [TURN]", Short: "Take a chat's files and conversation back to the end of a turn, or to its start", Args: cobra.RangeArgs(1, 2),
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("before-turn") == (len(args) == 2) {
				return errors.New("give either TURN or --before-turn")
			}
			if len(args) == 1 {
				to.BeforeTurn = &before
				return nil
			}
			turn, err := strconv.Atoi(args[1])
			if err != nil {
				return fmt.Errorf("%q is not a turn's number", args[1])
			}
			to.Turn = &turn
			return nil
		},
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, _ []string) error {
			err := chat.RewindTo(ctx, to)
			if refusal, ok := errors.AsType[*berth.Error](err); ok && refusal.Code == "unsaved_files" {
				return fmt.Errorf("%w\nNothing has changed. To rewind and lose those files, add --discard-unsaved", err)
			}
			return err
		}),
	}
	cmd.Flags().IntVar(&before, "before-turn", 0, "undo this turn and those after it, and keep all that was written before it began")
	cmd.Flags().BoolVar(&to.DiscardUnsaved, "discard-unsaved", false, "rewind even if the present files cannot be saved first, and so are lost")
	return cmd
}

func diffCommand(opts *options) *cobra.Command {
	var turn, from, to int
	var dir string
	var stat bool
	cmd := &cobra.Command{Use: "diff CHAT", Short: "Print a patch of one turn, or between two, for git apply", Args: cobra.ExactArgs(1)}
	cmd.RunE = withChat(opts, func(ctx context.Context, chat *berth.Chat, _ []string) (err error) {
		var patch []byte
		var summary berth.DiffSummary
		switch own := cmd.Flags().Changed("turn"); {
		case own && stat:
			summary, err = chat.TurnDiffSummary(ctx, turn, dir)
		case stat:
			summary, err = chat.DiffSummary(ctx, from, to, dir)
		case own:
			patch, err = chat.TurnDiff(ctx, turn, dir)
		default:
			patch, err = chat.Diff(ctx, from, to, dir)
		}
		if err != nil {
			return err
		}
		if stat {
			return printSummary(summary)
		}
		_, err = os.Stdout.Write(patch)
		return err
	})
	cmd.Flags().IntVar(&turn, "turn", 0, "show only this turn's own changes; -1 is the latest")
	cmd.Flags().IntVar(&from, "from", 0, "the turn to start from; 0 is the chat's start")
	cmd.Flags().IntVar(&to, "to", berth.Latest, "the turn to end at; -1 is the latest, and -2 the files as they are now")
	cmd.Flags().StringVar(&dir, "path", "", "a directory below /workspace")
	cmd.Flags().BoolVar(&stat, "stat", false, "print counts for each file, in place of the patch")
	cmd.MarkFlagsMutuallyExclusive("turn", "from")
	cmd.MarkFlagsMutuallyExclusive("turn", "to")
	return cmd
}
