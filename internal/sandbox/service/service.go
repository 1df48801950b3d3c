// Package service keeps long-running programs, such as a dev server, running in one instance of a sandbox.
package service

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
)

const maxServices = 16

// A Spec describes a service. They are stored as JSON, so no name here may change.
type Spec struct {
	Name string            `json:"name"`
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Env  map[string]string `json:"env,omitempty"`
	Dir  string            `json:"cwd,omitempty"`
	Port int               `json:"port,omitempty"` // zero if it listens on none
}

// A State is how a service is doing.
type State string

// The states.
const (
	Stopped  State = "stopped" // Its sandbox is parked, or has stopped.
	Starting State = "starting"
	Ready    State = "ready"
	Failed   State = "failed"
)

// A Status is a service with its state.
type Status struct {
	Spec
	State State
	Error string // why it has failed
}

var name = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,63}$`)

// Check reports what would keep a list of services from ever running.
func Check(list []Spec) error {
	if len(list) > maxServices {
		return fault.BadRequest("That makes %d services, and the limit is %d.", len(list), maxServices)
	}
	for i, s := range list {
		earlier := list[:i]
		switch {
		case !name.MatchString(s.Name):
			return fault.BadRequest("The service's name %.80q must be a letter or a digit, and up to 63 of those, '_', '.' or '-'.", s.Name)
		case slices.ContainsFunc(earlier, s.sameName):
			return fault.BadRequest("Two services are named %q.", s.Name)
		case s.Port < 0 || s.Port > 65535:
			return fault.BadRequest("The port of the service %q must be from 1 to 65535.", s.Name)
		}
		if j := slices.IndexFunc(earlier, func(other Spec) bool { return other.Port == s.Port }); j >= 0 && s.Port != 0 {
			return fault.BadRequest("The services %q and %q both have port %d. To replace one, use its name.", earlier[j].Name, s.Name, s.Port)
		}
		if err := cmp.Or(sandbox.Command{Args: s.argv(), Env: s.Env}.Check(), sandbox.Command{Args: []string{"cd", s.Dir}}.Check()); err != nil {
			return fault.BadRequest("The service %q: %v", s.Name, err)
		}
	}
	return nil
}

func (s Spec) sameName(other Spec) bool { return other.Name == s.Name }

func (s Spec) argv() []string { return append([]string{s.Cmd}, s.Args...) }

// Over returns under with the services of top, each of which takes the place of one with its name.
func Over(top, under []Spec) []Spec {
	list := slices.Clone(under)
	for i, s := range top {
		if at := slices.IndexFunc(under, s.sameName); at >= 0 && !slices.ContainsFunc(top[:i], s.sameName) { // Check reports a repeat.
			list[at] = s
		} else {
			list = append(list, s)
		}
	}
	return list
}

// Without removes a service from a list.
func Without(list []Spec, name string) []Spec {
	return slices.DeleteFunc(list, Spec{Name: name}.sameName)
}

// NotFound returns the error for a name that no service has.
func NotFound(name string) error {
	return fault.NotFound.New("service_not_found", "There is no service %.80q.", name)
}
