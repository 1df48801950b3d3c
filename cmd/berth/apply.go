package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/server/config"
)

// An applier holds the arguments of agents apply.
type applier struct {
	*options
	build bool

	file  *config.File
	names []string
}

func applyCommand(opts *options) *cobra.Command {
	a := &applier{options: opts}
	cmd := &cobra.Command{
		Use:   "apply [FILE] [NAME...]",
		Short: "Make or change agents on the server, from berth.toml or JSON",
		Long: `Make or change agents on the server. One that is as the server has it gets no new version.

FILE is a berth.toml, by default the usual one, and the NAMEs choose among its agents. Or it ends in .json, or is "-" for standard
input, and has one agent as PUT /v1/agents/NAME takes it; NAME is then by default the file's name.

files.source and token_env are read on this machine, and what they hold is sent. Naming a FILE trusts it.
If the file is the server's own berth.toml and the key is the admin's, the server takes up all its agents instead.`,
		Example: `  berth agents apply --build
  berth agents apply team.toml helper
  echo '{"cli": "codex", "setup": ["npm install lodash"]}' | berth agents apply - helper`,
		PreRunE: func(_ *cobra.Command, args []string) error { return a.readArguments(args) },
		RunE:    withClient(opts, a.run),
	}
	cmd.Flags().BoolVar(&a.build, "build", false, "also build them, and print each snapshot's id (default: the first chat does)")
	return cmd
}

func (a *applier) readArguments(args []string) (err error) {
	a.file, a.names = a.File, args
	isFile := func(arg string) bool { return arg == "-" || strings.ContainsAny(arg, `./\`) } // No agent's name has these.
	if i := slices.IndexFunc(args, isFile); i >= 0 {
		a.names = slices.Concat(args[:i], args[i+1:])
		if a.file, err = readAgents(args[i], a.names); err != nil {
			return err
		}
	}
	if len(a.file.Agents) == 0 {
		return noAgentsIn(a.file)
	}
	if len(a.names) == 0 {
		a.names = a.file.AgentNames()
	}
	return nil
}

func readAgents(path string, names []string) (*config.File, error) {
	extension := filepath.Ext(path)
	switch {
	case path != "-" && !strings.EqualFold(extension, ".json"):
		return config.Load(path)
	case len(names) > 1 || len(names) == 0 && path == "-":
		return nil, errors.New("JSON holds one agent, so give one NAME")
	case path == "-":
		return config.ReadAgent(os.Stdin, "standard input", names[0])
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return config.ReadAgent(file, path, append(names, strings.TrimSuffix(filepath.Base(path), extension))[0])
}

func (a *applier) run(ctx context.Context, client *berth.Client, _ []string) error {
	out := os.Stdout
	if a.build { // Standard output is the snapshots'.
		out = os.Stderr
	}
	changes, err := a.apply(ctx, client)
	for _, change := range changes {
		fmt.Fprintln(out, describeChange(change))
	}
	for i := 0; a.build && i < len(a.names) && err == nil; i++ {
		err = buildAgent(ctx, a.options, client, a.names[i], berth.AgentBuildOptions{})
	}
	return err
}

// apply returns the changes that it has made, even with an error.
func (a *applier) apply(ctx context.Context, client *berth.Client) (changes []berth.AgentChange, _ error) {
	info, err := client.Server(ctx)
	if err != nil {
		return nil, err
	}
	unknown := slices.ContainsFunc(a.names, func(name string) bool { return !slices.Contains(a.file.AgentNames(), name) })
	if info.Admin && a.file.Exists() && !unknown {
		if changes, served, err := reload(ctx, client, a.file); served {
			return changes, err
		}
	}
	specs, err := a.specs()
	if err != nil {
		return nil, err
	}
	before, err := client.Agents(ctx)
	if err != nil {
		return nil, err
	}
	for i, name := range a.names {
		agent, err := client.PutAgent(ctx, name, specs[i])
		if err != nil {
			return changes, fmt.Errorf("%s: %w", name, err)
		}
		changes = append(changes, changeOf(before, agent))
	}
	return changes, nil
}

// specs reads all that the agents take from this machine, so that a missing file stops the command before it has changed any.
func (a *applier) specs() ([]berth.AgentSpec, error) {
	env, err := a.file.Env()
	host := &config.Host{File: a.file, Getenv: func(name string) string { return cmp.Or(variable(name), env[name]) }}
	specs := make([]berth.AgentSpec, len(a.names))
	for i := 0; i < len(specs) && err == nil; i++ {
		specs[i], err = host.Portable(a.names[i])
	}
	return specs, err
}

func changeOf(before []berth.AgentInfo, now berth.AgentInfo) berth.AgentChange {
	change := berth.AgentChange{Name: now.Name, Change: "changed", Version: now.Version}
	switch i := slices.IndexFunc(before, func(old berth.AgentInfo) bool { return old.Name == now.Name && old.Origin == now.Origin }); {
	case i < 0:
		change.Change = "added"
	case before[i].Version == now.Version:
		change.Change = "unchanged"
	}
	return change
}
