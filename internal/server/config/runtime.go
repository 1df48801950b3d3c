package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent"
)

// A Runtime is what a plain sandbox starts from when it asks for one by name. An empty one is the default snapshot.
type Runtime struct {
	Base    string        `toml:"base"` // a snapshot's id, or an image
	Setup   []string      `toml:"setup"`
	Network berth.Network `toml:"network"` // for Setup
	Agent   string        `toml:"agent"`   // one of the file's, whose build stands for all of the above
}

var runtimeName = regexp.MustCompile(`^[a-zA-Z0-9][\w.:/@-]{0,199}$`)

func (f *File) checkRuntimes() (err error) {
	for _, name := range slices.Sorted(maps.Keys(f.Runtimes)) {
		r := f.Runtimes[name]
		_, hasTwin := f.Runtimes[name+":latest"]
		var cause string
		switch _, known := f.Agents[r.Agent]; {
		case !runtimeName.MatchString(name):
			cause = "its name must have at most 200 letters, digits and '._-:/@', and begin with a letter or a digit"
		case hasTwin:
			cause = "the file also has it with the tag :latest, which is the same runtime"
		case r.Agent == "":
			continue
		case r.Base != "" || r.Setup != nil || r.Network != nil:
			cause = "agent cannot go with base, setup or network"
		case !known:
			cause = fmt.Sprintf("the file has no agent %q", r.Agent)
		default:
			continue
		}
		err = errors.Join(err, fmt.Errorf("%s: runtimes.%s: %s", f.Path, keyPart(name), cause))
	}
	return err
}

// RuntimeAgents returns the runtimes as the agents that stand for them, by [agent.OfRuntime].
func (f *File) RuntimeAgents() map[string]berth.AgentSpec {
	specs := make(map[string]berth.AgentSpec)
	for name, r := range f.Runtimes {
		spec, ok := f.Agents[r.Agent]
		if !ok {
			spec = berth.AgentSpec{Base: r.Base, Setup: r.Setup, BuildNetwork: r.Network}
		}
		specs[agent.OfRuntime(name)] = spec
	}
	return specs
}
