package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func clisCommand(opts *options) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "clis", Short: "List the server's CLIs, and what each lacks", Args: cobra.NoArgs,
		RunE: withClient(opts, func(ctx context.Context, client *berth.Client, _ []string) error {
			info, err := client.Server(ctx)
			if err != nil {
				return err
			}
			if asJSON {
				return printEach(info.CLIDetails)
			}
			return printCLIs(info)
		}),
	}
	addJSONFlag(&asJSON, cmd)
	return cmd
}

func printCLIs(server berth.ServerInfo) error {
	table := newTable()
	fmt.Fprintln(table, "NAME\tTITLE\tVERSION\tAPI\tLACKS\t")
	for _, cli := range server.CLIDetails {
		var notes []string
		if !cli.Installed {
			notes = append(notes, "not installed yet")
		}
		if variable := server.MissingKeys[string(cli.Name)]; variable != "" {
			notes = append(notes, "needs "+variable)
		}
		lacks := cmp.Or(strings.Join(cli.Lacks, ","), "-")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", cli.Name, cli.Title, cmp.Or(cli.Version, "-"), cli.API, lacks, strings.Join(notes, "; "))
	}
	return table.Flush()
}
