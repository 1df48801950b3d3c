package main

import "github.com/spf13/cobra"

func migrateCommand(opts *options) *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Copy a stopped server's data into a cluster's database and bucket, and verify it",
		Long: "Copy the data directory into BERTH_DATABASE_URL and BERTH_BLOB_URL, and read all of it back.\n" +
			"The server must be stopped. If the copy is interrupted, run it again.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return migrate(cmd.Context(), *opts, from) },
	}
	cmd.Flags().StringVar(&from, "from-database", "", "the PostgreSQL `URL` that the server has used, if that is not BERTH_DATABASE_URL")
	return cmd
}
