package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

// sandboxFlags are the settings of a sandbox that create and update both take.
type sandboxFlags struct {
	berth.SandboxOptions
	env          []string
	timeout, ttl wholeSeconds
}

func (f *sandboxFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.Persistent = flags.Bool("persistent", true, "keep its files when it stops")
	flags.Var(&f.timeout, "timeout", "how long each session lasts (at first: 5m)")
	flags.StringSliceVar((*[]string)(&f.Network), "network", nil, "where it may connect: none, packages, public, or a list of hosts")
	flags.StringArrayVar(&f.env, "env", nil, "a variable, as NAME=VALUE; it may be repeated")
	flags.StringToStringVar(&f.Tags, "tag", nil, "a KEY=VALUE to find it by; it may be repeated")
	flags.IntSliceVar(&f.Ports, "port", nil, "a port that gets a public URL; it may be repeated")
	flags.Float64Var(&f.Resources.CPUs, "cpus", 0, "its cores; 0 is the server's limit")
	flags.Int64Var(&f.Resources.MemoryMB, "memory", 0, "its megabytes of memory; 0 is the server's limit")
	flags.IntVar(&f.Retention.Keep, "keep-snapshots", 0, "how many of its newest snapshots are kept; 0 is all")
	flags.Var(&f.ttl, "snapshot-ttl", "how long its snapshots last, and so its files while it is stopped")
}

// read completes the options, once the flags are parsed.
func (f *sandboxFlags) read() (err error) {
	f.TimeoutSeconds, f.Retention.TTLSeconds = int(f.timeout), f.ttl.ifSet()
	f.Env, err = parseEnv(f.env)
	return err
}

func createSandboxCommand(opts *options) *cobra.Command {
	var what sandboxFlags
	var source sourceFlags
	cmd := &cobra.Command{
		Use: "create [NAME]", Short: "Make a sandbox, and print its id", Args: cobra.MaximumNArgs(1),
		Example: "  berth sandboxes create dev --port 3000 --timeout 1h",
		PreRunE: func(_ *cobra.Command, args []string) error {
			from, err := source.read()
			if err != nil {
				return err
			}
			what.Name, what.Source, what.Credentials = append(args, "")[0], from.source, from.credentials
			if what.Network == nil {
				what.Network = from.network
			}
			return what.read()
		},
		RunE: withClient(opts, func(ctx context.Context, client *berth.Client, _ []string) error {
			return printMade(client.NewSandbox(ctx, what.SandboxOptions))
		}),
	}
	cmd.Flags().StringVar(&what.SnapshotID, "snapshot", "", "the snapshot to start from")
	cmd.Flags().StringVar(&what.Runtime, "runtime", "", "in place of a snapshot, one of the operator's runtimes, such as node22")
	what.addTo(cmd)
	source.addTo(cmd)
	return cmd
}

func updateSandboxCommand(opts *options) *cobra.Command {
	var what sandboxFlags
	var removeEnv, removeTags []string
	var removePorts []int
	var noTTL bool
	cmd := &cobra.Command{
		Use: "update SANDBOX", Short: "Change the settings that are given, without resuming the sandbox", Args: cobra.ExactArgs(1),
		Example: "  berth sandboxes update dev --env DEBUG=1 --port 8080 --remove-port 3000",
		PreRunE: func(*cobra.Command, []string) error { return what.read() },
	}
	what.addTo(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&removeEnv, "remove-env", nil, "the name of a variable to remove")
	flags.StringArrayVar(&removeTags, "remove-tag", nil, "the key of a tag to remove")
	flags.IntSliceVar(&removePorts, "remove-port", nil, "a port that loses its public URL")
	flags.BoolVar(&noTTL, "no-snapshot-ttl", false, "let its snapshots last as they do by default")
	flags.Lookup("persistent").DefValue = "false" // The help then shows no default, and there is none.
	cmd.MarkFlagsMutuallyExclusive("snapshot-ttl", "no-snapshot-ttl")
	cmd.RunE = withSandbox(opts, func(ctx context.Context, box *berth.Sandbox, _ []string) error {
		patch := berth.SandboxPatch{
			TimeoutSeconds: what.TimeoutSeconds, Network: what.Network, Env: merged(what.Env, removeEnv), Tags: merged(what.Tags, removeTags),
		}
		if flags.Changed("persistent") {
			patch.Persistent = what.Persistent
		}
		if flags.Changed("port") || flags.Changed("remove-port") {
			patch.Ports = append([]int{}, what.Ports...)
			for _, route := range box.Routes {
				if !slices.Contains(removePorts, route.Port) {
					patch.Ports = append(patch.Ports, route.Port)
				}
			}
		}
		// The server replaces the resources and the retention whole.
		if flags.Changed("cpus") {
			patch.Resources, box.Resources.CPUs = &box.Resources, what.Resources.CPUs
		}
		if flags.Changed("memory") {
			patch.Resources, box.Resources.MemoryMB = &box.Resources, what.Resources.MemoryMB
		}
		if flags.Changed("keep-snapshots") {
			patch.Retention, box.Retention.Keep = &box.Retention, what.Retention.Keep
		}
		if flags.Changed("snapshot-ttl") || noTTL {
			patch.Retention, box.Retention.TTLSeconds = &box.Retention, what.Retention.TTLSeconds
		}
		return printMade(box.Update(ctx, patch))
	})
	return cmd
}

// merged returns the map of a patch that sets some keys, and removes others.
func merged(set map[string]string, remove []string) map[string]*string {
	patch := make(map[string]*string)
	for _, key := range remove {
		patch[key] = nil
	}
	for key, value := range set {
		patch[key] = &value
	}
	return patch
}
