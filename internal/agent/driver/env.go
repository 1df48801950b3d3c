package driver

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/sandbox"
)

// An Override is a variable that berth sets for a CLI alone. The CLI's commands must get
// the original, or a placeholder key and the gateway's URL would shadow the project's own.
type Override struct {
	Name     string  `json:"name"`
	Value    string  `json:"value"`
	Original *string `json:"original"` // nil if there is none
}

// Overrides describes the variables that a driver gives to [Launch].
func Overrides(box *sandbox.Sandbox, opts Options, env map[string]string) (list []Override) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		override := Override{Name: name, Value: env[name]}
		if original, ok := LookupEnv(box, opts, name); ok {
			override.Original = &original
		}
		list = append(list, override)
	}
	return list
}

// Undo returns a line of shell that puts the original back, unless something else has set the variable since.
func (o Override) Undo() string {
	undo := "unset " + o.Name
	if o.Original != nil {
		undo = o.Name + "=" + Quote(*o.Original)
	}
	return `[ "$` + o.Name + `" != ` + Quote(o.Value) + " ] || " + undo + "\n"
}

// LookupEnv returns a variable of the chat's, or else of the snapshot's.
func LookupEnv(box *sandbox.Sandbox, opts Options, name string) (string, bool) {
	if value, ok := opts.Env[name]; ok {
		return value, true
	}
	return box.LookupEnv(name)
}
