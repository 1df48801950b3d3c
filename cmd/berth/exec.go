package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func execCommand(opts *options) *cobra.Command {
	var command berth.Command
	cmd := &cobra.Command{
		Use:     "exec CHAT -- COMMAND [ARG...]",
		Short:   "Run a command in a chat's sandbox",
		Long:    "Run a command in a chat's sandbox, and pass on its standard input, output and error, and its exit code.",
		Example: "  berth exec chat_abc -- tar -c . > workspace.tar",
		Args:    cobra.MinimumNArgs(2),
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, args []string) error {
			command.Cmd, command.Args = args[0], args[1:]
			code, err := chat.Exec(ctx, command, berth.Stdio{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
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
