package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/server"
)

func migrateCommand(opts *options) *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Copy a stopped server's data into a cluster's database and bucket, and verify it",
		Long: "Copy the data directory into BERTH_DATABASE_URL and BERTH_BLOB_URL, and read all of it back.\n" +
			"The server must be stopped. If the copy is interrupted, run it again.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return server.Migrate(cmd.Context(), opts.Config, from, os.Stdout)
		},
	}
	cmd.Flags().StringVar(&from, "from-database", "", "the PostgreSQL `URL` that the server has used, if that is not BERTH_DATABASE_URL")
	return cmd
}
