package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth/berth"
)

// fileCommands are the subcommands of chats that work on a chat's present files.
func fileCommands(opts *options) []*cobra.Command {
	return []*cobra.Command{listFilesCommand(opts), importCommand(opts), exportCommand(opts)}
}

// addTurnFlag gives --turn to a command that by default reads the files as they are. It returns the flag's value.
func addTurnFlag(cmd *cobra.Command) func() int {
	turn := cmd.Flags().Int("turn", 0, "as of this turn's end; -1 is the latest (default: as they are now)")
	return func() int {
		if !cmd.Flags().Changed("turn") {
			return berth.Now
		}
		return *turn
	}
}

func listFilesCommand(opts *options) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "files CHAT [DIR]", Short: "List a directory of a chat's workspace", Args: cobra.RangeArgs(1, 2)}
	turn := addTurnFlag(cmd)
	addJSONFlag(&asJSON, cmd)
	cmd.RunE = withChat(opts, func(ctx context.Context, chat *berth.Chat, args []string) error {
		files, err := chat.ListFiles(ctx, append(args, "")[0], turn())
		if err != nil || asJSON {
			return cmp.Or(err, printEach(files))
		}
		table := newTable()
		fmt.Fprintln(table, "TYPE\tSIZE\tPATH")
		for _, file := range files {
			fmt.Fprintf(table, "%s\t%d\t%s\n", file.Type, file.Size, printable(file.Path))
		}
		return table.Flush()
	})
	return cmd
}

func importCommand(opts *options) *cobra.Command {
	var to berth.WriteArchiveOptions
	cmd := &cobra.Command{
		Use: "import CHAT ARCHIVE", Short: `Unpack a tar, a gzipped tar or a zip in a chat's workspace; "-" is standard input`, Args: cobra.ExactArgs(2),
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, args []string) error {
			if args[0] == "-" {
				return chat.WriteArchive(ctx, os.Stdin, to)
			}
			archive, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer archive.Close()
			return chat.WriteArchive(ctx, archive, to)
		}),
	}
	cmd.Flags().StringVar(&to.Path, "path", "", "a directory below /workspace")
	cmd.Flags().BoolVar(&to.StripTop, "strip-top", false, "if all entries are in one directory, unpack what is in that")
	return cmd
}

func exportCommand(opts *options) *cobra.Command {
	var what berth.ArchiveOptions
	cmd := &cobra.Command{
		Use: "export CHAT", Short: "Write a chat's workspace to standard output, as an archive", Args: cobra.ExactArgs(1),
		Example: "  berth chats export chat_abc --gitignore --format zip > project.zip",
	}
	turn := addTurnFlag(cmd)
	cmd.RunE = withChat(opts, func(ctx context.Context, chat *berth.Chat, _ []string) error {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("an archive is not for a terminal: redirect it to a file, or pipe it to tar")
		}
		what.Turn = new(turn())
		archive, err := chat.OpenArchive(ctx, what)
		if err != nil {
			return err
		}
		defer archive.Close()
		_, err = io.Copy(os.Stdout, archive)
		return err
	})
	cmd.Flags().StringVar((*string)(&what.Format), "format", string(berth.Tar), "tar, tgz or zip")
	cmd.Flags().StringVar(&what.Path, "path", "", "a directory below /workspace")
	cmd.Flags().BoolVar(&what.GitIgnore, "gitignore", false, "leave out what git ignores, and .git")
	return cmd
}

// printSummary prints a line for each file of a diff.
func printSummary(summary berth.DiffSummary) error {
	table := newTable()
	for _, file := range summary.Files {
		lines, name := fmt.Sprintf("+%d -%d", file.Additions, file.Deletions), strings.TrimPrefix(file.OldPath+" => "+file.Path, " => ")
		if file.Binary {
			lines = "binary"
		}
		if file.OldMode != "" && file.Mode != "" && file.OldMode != file.Mode {
			name += fmt.Sprintf(" (mode %s => %s)", file.OldMode, file.Mode)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", file.Status, lines, printable(name))
	}
	fmt.Fprintf(table, "%s\t+%d -%d\n", countFiles(len(summary.Files)), summary.Additions, summary.Deletions)
	return table.Flush()
}
