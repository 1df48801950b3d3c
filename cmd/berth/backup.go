package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func backupCommand(opts *options) *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy the server's data into a new data directory, while it runs",
		Long:  "Copy the server's data into DIR, on the server's machine. To restore it, serve with --data-dir DIR.",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(opts, func(ctx context.Context, client *berth.Client, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err == nil {
				err = client.Backup(ctx, dir)
			}
			if err == nil {
				fmt.Println("Backed up to", dir)
			}
			return err
		}),
	}
}
