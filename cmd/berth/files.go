package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth/berth"
)

// fileCommands are the subcommands of chats and of sandboxes that work on the present files.
func fileCommands(opts *options, h holder) []*cobra.Command {
	return []*cobra.Command{listFilesCommand(opts, h), putCommand(opts, h), importCommand(opts, h), exportCommand(opts, h)}
}

// addTurnFlag gives --turn, if there are turns, to a command that by default reads the files as they are. It returns the flag's value.
func (h holder) addTurnFlag(cmd *cobra.Command) func() int {
	if !h.hasTurns {
		return func() int { return berth.Now }
	}
	turn := cmd.Flags().Int("turn", 0, "as of this turn's end; -1 is the latest (default: as they are now)")
	return func() int {
		if !cmd.Flags().Changed("turn") {
			return berth.Now
		}
		return *turn
	}
}

func listFilesCommand(opts *options, h holder) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "files " + h.arg + " [DIR]", Short: "List a directory of a " + h.noun + "'s workspace", Args: cobra.RangeArgs(1, 2)}
	turn := h.addTurnFlag(cmd)
	addJSONFlag(&asJSON, cmd)
	cmd.RunE = h.with(opts, func(ctx context.Context, w *berth.Workspace, args []string) error {
		files, err := w.ListFiles(ctx, append(args, "")[0], turn())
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

// openInput opens a file, or for "-" standard input.
func openInput(name string) (*os.File, error) {
	if name == "-" {
		return os.Stdin, nil
	}
	return os.Open(name)
}

func putCommand(opts *options, h holder) *cobra.Command {
	return &cobra.Command{
		Use: "put " + h.arg + " FILE [PATH]", Short: "Copy a file into a " + h.noun + `'s workspace; "-" is standard input`, Args: cobra.RangeArgs(2, 3),
		RunE: h.with(opts, func(ctx context.Context, w *berth.Workspace, args []string) error {
			from, to := args[0], append(args, "")[1]
			if to == "" || strings.HasSuffix(to, "/") {
				if from == "-" {
					return errors.New("standard input needs a PATH that names a file")
				}
				to += filepath.Base(from)
			}
			file, err := openInput(from)
			if err != nil {
				return err
			}
			defer file.Close()
			if info, err := file.Stat(); err == nil && info.IsDir() {
				return fmt.Errorf("%s is a directory: pipe a tar of it to 'berth %s import'", from, h.command)
			}
			return w.WriteFile(ctx, to, file)
		}),
	}
}

func importCommand(opts *options, h holder) *cobra.Command {
	var to berth.WriteArchiveOptions
	cmd := &cobra.Command{
		Use: "import " + h.arg + " ARCHIVE", Short: `Unpack a tar, a gzipped tar or a zip in a ` + h.noun + `'s workspace; "-" is standard input`, Args: cobra.ExactArgs(2),
		RunE: h.with(opts, func(ctx context.Context, w *berth.Workspace, args []string) error {
			archive, err := openInput(args[0])
			if err != nil {
				return err
			}
			defer archive.Close()
			return w.WriteArchive(ctx, archive, to)
		}),
	}
	cmd.Flags().StringVar(&to.Path, "path", "", "a directory below /workspace")
	cmd.Flags().BoolVar(&to.StripTop, "strip-top", false, "if all entries are in one directory, unpack what is in that")
	return cmd
}

func exportCommand(opts *options, h holder) *cobra.Command {
	var what berth.ArchiveOptions
	cmd := &cobra.Command{
		Use: "export " + h.arg, Short: "Write a " + h.noun + "'s workspace to standard output, as an archive", Args: cobra.ExactArgs(1),
		Example: "  berth " + h.command + " export abc --gitignore --format zip > project.zip",
	}
	turn := h.addTurnFlag(cmd)
	cmd.RunE = h.with(opts, func(ctx context.Context, w *berth.Workspace, _ []string) error {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("an archive is not for a terminal: redirect it to a file, or pipe it to tar")
		}
		what.Turn = new(turn())
		archive, err := w.OpenArchive(ctx, what)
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
