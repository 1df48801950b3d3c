package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/server/config"
	"github.com/berth/berth/internal/server/datadir"
)

// A builder holds the flags of build.
type builder struct {
	*options
	noCache bool
}

func buildCommand(opts *options) *cobra.Command {
	b := &builder{options: opts}
	cmd := &cobra.Command{
		Use:   "build [NAME...]",
		Short: "Have the server take up berth.toml's agents, and build them",
		Long: `Have the server take up the agents of berth.toml, and build the named ones, or all. A file that is not valid changes nothing.
Progress goes to standard error, and each snapshot's id to standard output.

If the file is not the server's own, or the key is not the admin's, this only makes snapshots: 'berth agents apply' sends such a file's agents.
A NAME may also be that of an agent that was sent so, or runtime:NAME for one of the file's runtimes.`,
		PreRunE: func(_ *cobra.Command, names []string) error {
			dir, _ := datadir.At(opts.DataDir)
			if len(names)+len(opts.File.Agents)+len(opts.File.Runtimes) == 0 && variable("BERTH_URL") == "" && dir.URL() == "" { // Do not start a server for nothing.
				return noAgentsIn(opts.File)
			}
			return nil
		},
		RunE: withClient(opts, b.run),
	}
	cmd.Flags().BoolVar(&b.noCache, "no-cache", false, "run every step again")
	return cmd
}

func noAgentsIn(file *config.File) error {
	return fmt.Errorf("%s is missing, or has no agents: 'berth init' writes one to start from", file.Path)
}

func (b *builder) run(ctx context.Context, client *berth.Client, names []string) error {
	changes, served, err := b.takeUp(ctx, client, names)
	if err != nil {
		return err
	}
	for _, change := range changes {
		if change.Change != "unchanged" {
			fmt.Fprintln(os.Stderr, describeChange(change))
		}
	}
	if len(names) == 0 && b.File.Exists() {
		if names = b.File.AgentNames(); served {
			names = append(names, slices.Sorted(maps.Keys(b.File.RuntimeAgents()))...)
		}
	} else if len(names) == 0 {
		names = remaining(changes)
	}
	if len(names)+len(changes) == 0 {
		return noAgentsIn(b.File)
	}
	if !served && len(b.File.Agents) > 0 {
		fmt.Fprintln(os.Stderr, dim("The server does not take up this file, so its agents stay as they are. 'berth agents apply' changes them."))
	}
	for _, name := range names {
		if _, inFile := b.File.Agents[name]; inFile && !served {
			err = b.buildSnapshot(ctx, client, name)
		} else {
			err = buildAgent(ctx, b.options, client, name, berth.AgentBuildOptions{NoCache: b.noCache})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeUp has the server read its berth.toml again, unless that is not the file of this command. served says that it is.
func (b *builder) takeUp(ctx context.Context, client *berth.Client, names []string) (_ []berth.AgentChange, served bool, _ error) {
	info, err := client.Server(ctx)
	if err != nil || !info.Admin || b.ownServer {
		return nil, info.Admin, err
	}
	agents, err := client.Agents(ctx)
	mayBeInFile := func(name string) bool {
		return !slices.ContainsFunc(agents, func(a berth.AgentInfo) bool { return a.Name == name && a.Origin == "api" })
	}
	if err != nil || !b.File.Exists() && len(names) > 0 && !slices.ContainsFunc(names, mayBeInFile) {
		return nil, false, err
	}
	return reload(ctx, client, b.File)
}

// reload has the server take up its berth.toml, if that has the same content as file, or file does not exist.
func reload(ctx context.Context, client *berth.Client, file *config.File) (_ []berth.AgentChange, served bool, _ error) {
	result, err := client.ReloadIf(ctx, file.SHA256())
	if refusal, ok := errors.AsType[*berth.Error](err); ok && refusal.Code == "file_changed" {
		return nil, false, nil
	}
	for _, warning := range result.Warnings {
		fmt.Fprintln(os.Stderr, bold("warning: "+printable(warning)))
	}
	return result.Agents, true, err
}

// remaining returns the names of the agents that a reload has left.
func remaining(changes []berth.AgentChange) (names []string) {
	for _, change := range changes {
		if change.Change != "removed" {
			names = append(names, change.Name)
		}
	}
	return names
}

func describeChange(c berth.AgentChange) string {
	if c.Change == "removed" {
		return c.Name + ": removed"
	}
	return fmt.Sprintf("%s: %s, version %d", c.Name, c.Change, c.Version)
}

// buildSnapshot builds an agent of the file without making it the server's.
func (b *builder) buildSnapshot(ctx context.Context, client *berth.Client, name string) error {
	build, err := b.File.Build(name)
	if err != nil {
		return err
	}
	build.NoCache = b.noCache
	return showBuild(ctx, name, func(log func(berth.BuildEvent)) (berth.BuildResult, error) { return client.Build(ctx, build, log) })
}

// buildAgent builds one of the server's agents.
func buildAgent(ctx context.Context, opts *options, client *berth.Client, name string, how berth.AgentBuildOptions) error {
	var id string
	err := showBuild(ctx, name, func(log func(berth.BuildEvent)) (berth.BuildResult, error) {
		return client.BuildAgent(ctx, name, how, func(e berth.BuildEvent) {
			id += e.ID
			log(e)
		})
	})
	if err != nil && ctx.Err() != nil && id != "" && !opts.ownServer {
		fmt.Fprintf(os.Stderr, "\nThe build goes on. Follow it with 'berth builds log -f %s', or stop it with 'berth builds cancel %[1]s'.\n", id)
	}
	return err
}

func showBuild(ctx context.Context, name string, build func(log func(berth.BuildEvent)) (berth.BuildResult, error)) error {
	fmt.Fprintln(os.Stderr, bold("Building "+name))
	result, err := build(func(e berth.BuildEvent) { printBuildEvent(os.Stderr, e) })
	if err != nil {
		return fmt.Errorf("%s: %w", name, errors.Join(err, context.Cause(ctx)))
	}
	_, err = fmt.Println(result.SnapshotID)
	return err
}
