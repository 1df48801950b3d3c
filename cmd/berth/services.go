package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func servicesCommand(opts *options) *cobra.Command {
	var asJSON, follow bool
	list := &cobra.Command{
		Use: "list CHAT|SANDBOX", Aliases: []string{"ls"}, Short: "List the services of a chat or a sandbox, with their states", Args: cobra.ExactArgs(1),
		RunE: anyHolder.with(opts, func(ctx context.Context, w *berth.Workspace, _ []string) error {
			services, err := w.Services(ctx)
			if err != nil || asJSON {
				return cmp.Or(err, printEach(services))
			}
			table := newTable()
			fmt.Fprintln(table, "NAME\tPORT\tSTATE\tCOMMAND\tERROR")
			for _, s := range services {
				command := shellquote.Join(append([]string{s.Cmd}, s.Args...)...)
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", s.Name, portOr(s.Port, "-"), s.State, printable(command), printable(s.Error))
			}
			return table.Flush()
		}),
	}
	addJSONFlag(&asJSON, list)
	logs := &cobra.Command{
		Use: "logs CHAT|SANDBOX NAME", Short: "Print the end of a service's output", Args: cobra.ExactArgs(2),
		RunE: anyHolder.with(opts, func(ctx context.Context, w *berth.Workspace, args []string) error {
			return w.ServiceLog(ctx, args[0], follow, os.Stdout)
		}),
	}
	logs.Flags().BoolVarP(&follow, "follow", "f", false, "go on with what it writes later")

	cmd := &cobra.Command{Use: "services", Short: "Manage the programs that run whenever a sandbox does"}
	cmd.AddCommand(addServiceCommand(opts), list, logs,
		&cobra.Command{
			Use: "restart CHAT|SANDBOX NAME", Short: "Start a service afresh", Args: cobra.ExactArgs(2),
			RunE: anyHolder.with(opts, func(ctx context.Context, w *berth.Workspace, args []string) error {
				_, err := w.RestartService(ctx, args[0])
				return err
			}),
		},
		&cobra.Command{
			Use: "remove CHAT|SANDBOX NAME", Aliases: []string{"rm", "delete"}, Short: "End a service, and forget it", Args: cobra.ExactArgs(2),
			RunE: anyHolder.with(opts, func(ctx context.Context, w *berth.Workspace, args []string) error {
				return w.RemoveService(ctx, args[0])
			}),
		},
	)
	return cmd
}

func addServiceCommand(opts *options) *cobra.Command {
	var service berth.Service
	var env []string
	cmd := &cobra.Command{
		Use: "add CHAT|SANDBOX NAME -- COMMAND [ARG...]", Short: "Add or replace a service, and start it", Args: cobra.MinimumNArgs(3),
		Example: "  berth services add chat_abc web --port 5173 -- npm run dev",
		PreRunE: func(*cobra.Command, []string) (err error) {
			service.Env, err = parseEnv(env)
			return err
		},
		RunE: anyHolder.with(opts, func(ctx context.Context, w *berth.Workspace, args []string) error {
			service.Name, service.Cmd, service.Args = args[0], args[1], args[2:]
			_, err := w.AddService(ctx, service)
			return err
		}),
	}
	cmd.Flags().IntVar(&service.Port, "port", 0, "the port that it listens on")
	cmd.Flags().StringArrayVar(&env, "env", nil, "a variable, as NAME=VALUE; it may be repeated")
	cmd.Flags().StringVar(&service.Dir, "cwd", "", "the working directory (default: the chat's, or /workspace)")
	return cmd
}

func portOr(port int, otherwise string) string {
	if port == 0 {
		return otherwise
	}
	return strconv.Itoa(port)
}
