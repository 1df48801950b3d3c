package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func consoleCommand(opts *options) *cobra.Command {
	return &cobra.Command{
		Use: "console", Short: "Print a link that opens a running server's console, once", Args: cobra.NoArgs,
		RunE: withClient(opts, func(ctx context.Context, client *berth.Client, _ []string) error {
			if info, err := client.Server(ctx); err != nil || info.Temporary {
				return cmp.Or(err, errors.New(`no server is running: "berth serve" starts one, and prints such a link`))
			}
			link, err := client.NewSignInLink(ctx)
			if err == nil {
				fmt.Println(link.URL)
			}
			return err
		}),
	}
}
