package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func keysCommand(opts *options) *cobra.Command {
	var asJSON bool
	var name string
	list := withClient(opts, func(ctx context.Context, client *berth.Client, args []string) error {
		keys, err := client.Keys(ctx, berth.KeyFilter{Tenant: strings.Join(args, "")})
		if err != nil {
			return err
		}
		if asJSON {
			return printEach(keys)
		}
		return printKeys(keys)
	})
	cmd := &cobra.Command{Use: "keys", Short: "Create, list and revoke tenants' keys", Args: cobra.NoArgs, RunE: list}
	listCmd := &cobra.Command{Use: "list [TENANT]", Aliases: []string{"ls"}, Short: "List keys, newest first", Args: cobra.MaximumNArgs(1), RunE: list}
	create := &cobra.Command{
		Use: "create TENANT", Short: "Make a key, and its tenant if that is new", Args: cobra.ExactArgs(1),
		RunE: withClient(opts, func(ctx context.Context, client *berth.Client, args []string) error {
			key, err := client.NewKey(ctx, berth.KeyOptions{Tenant: args[0], Name: name})
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(key)
			}
			fmt.Fprintf(os.Stderr, "Made %s for the tenant %s. Keep the key: it is not shown again.\n", key.ID, key.Tenant)
			_, err = fmt.Println(key.Key)
			return err
		}),
	}
	create.Flags().StringVar(&name, "name", "", "a name that tells it from the tenant's other keys")
	addJSONFlag(&asJSON, cmd, listCmd, create)
	cmd.AddCommand(listCmd, create, &cobra.Command{
		Use: "revoke ID...", Short: "End keys, with their chat tokens and open streams", Args: cobra.MinimumNArgs(1),
		RunE: withEach(opts, func(ctx context.Context, client *berth.Client, id string) error { return client.RevokeKey(ctx, id) }),
	})
	return cmd
}

func printKeys(keys []berth.Key) error {
	table := newTable()
	fmt.Fprintln(table, "ID\tTENANT\tNAME\tCREATED\tREVOKED")
	for _, k := range keys {
		revoked := "-"
		if !k.RevokedAt.IsZero() {
			revoked = k.RevokedAt.Local().Format(time.DateTime)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", k.ID, k.Tenant, cmp.Or(printable(k.Name), "-"), k.CreatedAt.Local().Format(time.DateTime), revoked)
	}
	return table.Flush()
}
