package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

func agentsCommand(opts *options) *cobra.Command {
	var asJSON bool
	list := withClient(opts, func(ctx context.Context, client *berth.Client, _ []string) error {
		agents, err := client.Agents(ctx)
		if err != nil || asJSON {
			return cmp.Or(err, printEach(agents))
		}
		table := newTable()
		fmt.Fprintln(table, "NAME\tVERSION\tSTATUS\tCLI\tMODEL\tFROM")
		for _, a := range agents {
			status := string(a.Status)
			if a.DefaultVersion != a.Version {
				status += fmt.Sprintf(" (new chats get %d)", a.DefaultVersion)
			}
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\n", a.Name, a.Version, status, cmp.Or(a.CLI, "-"), cmp.Or(printable(a.Model), "-"), a.Origin)
		}
		return table.Flush()
	})
	cmd := &cobra.Command{Use: "agents", Short: "List, show, apply and delete named agents", Args: cobra.NoArgs, RunE: list}
	listCmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the agents that you can use", Args: cobra.NoArgs, RunE: list}
	addJSONFlag(&asJSON, cmd, listCmd)
	cmd.AddCommand(listCmd, showAgentCommand(opts), applyCommand(opts), &cobra.Command{
		Use: "delete NAME...", Aliases: []string{"rm", "remove"}, Short: "Delete agents with their versions; their chats go on", Args: cobra.MinimumNArgs(1),
		RunE: withEach(opts, func(ctx context.Context, client *berth.Client, name string) error {
			return client.DeleteAgent(ctx, name)
		}),
	})
	return cmd
}

func showAgentCommand(opts *options) *cobra.Command {
	var asJSON bool
	var number int
	cmd := &cobra.Command{Use: "show NAME", Aliases: []string{"inspect"}, Short: "Show an agent's versions, and the definition of one", Args: cobra.ExactArgs(1)}
	cmd.RunE = withEach(opts, func(ctx context.Context, client *berth.Client, name string) error {
		agent, err := client.Agent(ctx, name)
		if err != nil {
			return err
		}
		versions, err := client.AgentVersions(ctx, name)
		if err != nil {
			return err
		}
		shown, err := client.AgentVersion(ctx, name, cmp.Or(number, agent.Version))
		switch {
		case err != nil:
			return err
		case asJSON && number != 0:
			return printJSON(shown)
		case asJSON:
			return printJSON(struct {
				berth.AgentInfo
				Versions []berth.AgentVersion `json:"versions"`
			}{agent, versions})
		}
		return cmp.Or(printVersions(agent, versions), printVersion(name, shown))
	})
	cmd.Flags().IntVar(&number, "version", 0, "the version to show (default: the newest)")
	addJSONFlag(&asJSON, cmd)
	return cmd
}

func printVersions(agent berth.AgentInfo, versions []berth.AgentVersion) error {
	table := newTable()
	fmt.Fprintln(table, "VERSION\tSTATUS\tCLI\tSNAPSHOT\tBUILD\tCREATED\t")
	for _, v := range versions {
		var note string
		if v.Version == agent.DefaultVersion {
			note = "for new chats"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\t%s\n",
			v.Version, v.Status, cmp.Or(v.CLI, "-"), cmp.Or(v.SnapshotID, "-"), cmp.Or(v.BuildID, "-"), v.CreatedAt.Local().Format(time.DateTime), note)
	}
	return table.Flush()
}

func printVersion(name string, v berth.AgentVersion) error {
	if v.Error != nil {
		fmt.Printf("\nThe last build of version %d failed: %s\n", v.Version, printable(v.Error.Message))
	}
	if v.Spec == nil { // Only its owner gets it.
		return nil
	}
	fmt.Printf("\n%s, version %d:\n", name, v.Version)
	enc := json.NewEncoder(os.Stdout)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v.Spec)
}

// A versionFlag takes the number of an agent's version, or "latest".
type versionFlag struct{ *berth.VersionRef }

func (versionFlag) Type() string { return "version" }

func (f versionFlag) String() string {
	if *f.VersionRef == 0 {
		return ""
	}
	return strconv.Itoa(int(*f.VersionRef))
}

func (f versionFlag) Set(text string) error {
	if _, err := strconv.Atoi(text); err != nil {
		text = strconv.Quote(text)
	}
	return f.UnmarshalJSON([]byte(text))
}

// warnOfBuild says that a chat's move to a version will wait for that version's build, if it will.
func warnOfBuild(ctx context.Context, client *berth.Client, chat *berth.Chat, version berth.VersionRef) {
	if version == 0 || chat.Agent == "" {
		return
	}
	number := int(version)
	if version == berth.Latest {
		agent, _ := client.Agent(ctx, chat.Agent) // The move itself reports what is wrong.
		number = agent.DefaultVersion
	}
	if v, err := client.AgentVersion(ctx, chat.Agent, number); err == nil && v.Status != berth.AgentReady {
		fmt.Fprintln(os.Stderr, dim(fmt.Sprintf("Waiting for the build of the agent %q, version %d.", chat.Agent, number)))
	}
}
