package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func execCommand(opts *options, h holder) *cobra.Command {
	var command berth.Command
	cmd := &cobra.Command{
		Use:     "exec " + h.arg + " -- COMMAND [ARG...]",
		Short:   "Run a command in a " + h.noun,
		Long:    "Run a command in a " + h.noun + ", and pass on its standard input, output and error, and its exit code.",
		Example: "  berth exec chat_abc -- tar -c . > workspace.tar",
		Args:    cobra.MinimumNArgs(2),
		RunE: h.with(opts, func(ctx context.Context, w *berth.Workspace, args []string) error {
			command.Cmd, command.Args = args[0], args[1:]
			code, err := w.Exec(ctx, command, berth.Stdio{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
			if problem, ok := errors.AsType[*berth.Error](err); ok && problem.Code == "command_not_found" {
				fmt.Fprintln(os.Stderr, "berth:", err)
				return exitNotFound
			}
			if err != nil {
				return errors.Join(err, context.Cause(ctx))
			}
			return exitCode(code)
		}),
	}
	cmd.Flags().StringVar(&command.Dir, "cwd", "", "the working directory (default /workspace)")
	return cmd
}
