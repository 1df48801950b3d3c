package main

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth/berth"
)

func shellCommand(opts *options, h holder) *cobra.Command {
	return &cobra.Command{
		Use: "shell " + h.arg, Short: "Open a shell in a " + h.noun, Args: cobra.ExactArgs(1),
		RunE: h.with(opts, func(ctx context.Context, w *berth.Workspace, _ []string) error {
			keys, screen := int(os.Stdin.Fd()), int(os.Stdout.Fd())
			cols, rows, err := term.GetSize(screen)
			if err != nil || !term.IsTerminal(keys) {
				return errors.New(`shell needs a terminal: in a script, use "berth exec"`)
			}
			shell, err := w.Terminal(ctx, cols, rows)
			if err != nil {
				return err
			}
			defer shell.Close()
			cooked, err := term.MakeRaw(keys)
			if err != nil {
				return err
			}
			defer term.Restore(keys, cooked) //nolint:errcheck // There is nothing else to try.

			// Both end with the program, since nothing interrupts a read of a terminal.
			go io.Copy(shell, os.Stdin) //nolint:errcheck // The copy to stdout reports a broken connection.
			go followSize(shell, screen, cols, rows)
			if _, err := io.Copy(os.Stdout, shell); err != nil {
				return err
			}
			return exitCode(shell.ExitCode())
		}),
	}
}

// followSize polls the terminal's size, since Windows has no SIGWINCH.
func followSize(shell *berth.Terminal, screen, cols, rows int) {
	for range time.Tick(200 * time.Millisecond) {
		if c, r, err := term.GetSize(screen); err == nil && (c != cols || r != rows) {
			cols, rows = c, r
			_ = shell.Resize(cols, rows) // The copy to stdout reports a broken connection.
		}
	}
}
