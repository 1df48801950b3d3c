package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth/berth"
)

func usageCommand(opts *options) *cobra.Command {
	var filter berth.UsageFilter
	var asJSON, asCSV bool
	cmd := &cobra.Command{
		Use: "usage", Short: "Report turns, tokens, cost and live time", Args: cobra.NoArgs,
		Long: `Report turns, tokens, cost and live time. Days are by UTC.

In the table, ~ marks figures that are partly estimated. Where a model has no price, the cost is "unknown", or "at least" that of the rest.`,
		Example: `  berth usage --group-by user,model
  berth usage --tenant acme --from 2026-01-01 --to 2026-01-31 --csv > january.csv`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("days") && filter.Days < 1 {
				return fmt.Errorf("--days must be 1 or more, not %d", filter.Days)
			}
			filter.GroupBy = strings.Fields(strings.Join(filter.GroupBy, " "))
			return nil
		},
		RunE: withClient(opts, func(ctx context.Context, client *berth.Client, _ []string) error {
			if asCSV {
				return printUsageCSV(ctx, client, filter)
			}
			rows, err := client.Usage(ctx, filter)
			if err != nil {
				return err
			}
			if asJSON {
				return printEach(rows)
			}
			return printUsage(rows, filter)
		}),
	}
	flags := cmd.Flags()
	for name, value := range map[string]*string{
		"tenant": &filter.Tenant, "chat": &filter.Chat, "user": &filter.User, "agent": &filter.Agent, "provider": &filter.Provider, "model": &filter.Model,
	} {
		flags.StringVar(value, name, "", "only the usage of this "+name)
	}
	flags.StringVar(&filter.From, "from", "", "the first day, such as 2026-01-01")
	flags.StringVar(&filter.To, "to", "", "the last day (default: today)")
	flags.IntVar(&filter.Days, "days", 0, "in place of --from, how many days (default: 30)")
	flags.StringSliceVar(&filter.GroupBy, "group-by", []string{"day"}, "any of day, tenant, chat, user, agent, provider and model, with commas between")
	flags.BoolVar(&asCSV, "csv", false, "print CSV, with all fields")
	addJSONFlag(&asJSON, cmd)
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	cmd.MarkFlagsMutuallyExclusive("from", "days")
	return cmd
}

func printUsageCSV(ctx context.Context, client *berth.Client, filter berth.UsageFilter) error {
	body, err := client.UsageCSV(ctx, filter)
	if err != nil {
		return err
	}
	defer body.Close()
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		_, err = io.Copy(os.Stdout, body)
		return err
	}
	text, err := io.ReadAll(body)
	if err == nil {
		_, err = fmt.Print(printable(string(text)))
	}
	return err
}

func printUsage(rows []berth.DailyUsage, filter berth.UsageFilter) error {
	groups := slices.DeleteFunc(slices.Clone(filter.GroupBy), func(name string) bool { return name == "tenant" })
	if len(filter.GroupBy) == 0 {
		groups = []string{"day"}
	}
	// Turns and live time belong to no model or provider.
	onlyCalls := filter.Model != "" || filter.Provider != "" || slices.Contains(groups, "model") || slices.Contains(groups, "provider")
	table := newTable()
	line := func(names, ofTurns []string, ofCalls ...string) {
		if onlyCalls {
			ofTurns = nil
		}
		fmt.Fprintln(table, strings.Join(slices.Concat(names, ofTurns, ofCalls), "\t"))
	}
	figures := func(names []string, u berth.DailyUsage) {
		live := (time.Duration(u.LiveSeconds) * time.Second).String()
		mark := ""
		if u.EstimatedCalls > 0 {
			mark = "~"
		}
		line(names, []string{fmt.Sprint(u.Turns), fmt.Sprint(u.FailedTurns), live},
			fmt.Sprint(u.ModelCalls), fmt.Sprint(mark, u.InputTokens), fmt.Sprint(mark, u.CachedInputTokens), fmt.Sprint(mark, u.OutputTokens), describeCost(u, mark))
	}
	line(strings.Fields("TENANT "+strings.ToUpper(strings.Join(groups, " "))), []string{"TURNS", "FAILED", "LIVE"}, "CALLS", "INPUT", "CACHED", "OUTPUT", "COST")
	for _, u := range rows {
		figures(groupNames(u, groups), u)
	}
	if len(rows) > 1 {
		figures(append([]string{"TOTAL"}, make([]string, len(groups))...), totalUsage(rows))
	}
	return table.Flush()
}

// groupNames returns a row's tenant and its name in each group, each fit for one cell of a table.
func groupNames(u berth.DailyUsage, groups []string) []string {
	byGroup := map[string]string{"day": u.Day, "chat": u.Chat, "user": u.User, "agent": u.Agent, "provider": u.Provider, "model": u.Model}
	names := []string{u.Tenant}
	for _, group := range groups {
		names = append(names, cmp.Or(strings.Join(strings.Fields(printable(byGroup[group])), " "), "-"))
	}
	return names
}

// totalUsage adds up the fields that the table shows.
func totalUsage(rows []berth.DailyUsage) (total berth.DailyUsage) {
	for _, u := range rows {
		total.Turns += u.Turns
		total.FailedTurns += u.FailedTurns
		total.LiveSeconds += u.LiveSeconds
		total.ModelCalls += u.ModelCalls
		total.EstimatedCalls += u.EstimatedCalls
		total.InputTokens += u.InputTokens
		total.CachedInputTokens += u.CachedInputTokens
		total.OutputTokens += u.OutputTokens
		total.UnpricedTokens += u.UnpricedTokens
		total.PricedUSD += u.PricedUSD
	}
	return total
}

func describeCost(u berth.DailyUsage, mark string) string {
	switch {
	case u.InputTokens+u.OutputTokens == 0:
		return "-"
	case u.UnpricedTokens == 0:
		return mark + describeDollars(u.PricedUSD)
	case u.PricedUSD > 0:
		return "at least " + mark + describeDollars(u.PricedUSD)
	}
	return "unknown"
}

// describeDollars has four decimals, or as many as it takes to show that a cost is not zero.
func describeDollars(usd float64) string {
	decimals := 4
	if usd > 0 {
		decimals = max(decimals, int(math.Ceil(-math.Log10(usd))))
	}
	return fmt.Sprintf("$%.*f", decimals, usd)
}
