package acp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

// The categories of a session's options.
const (
	Mode   = "mode"
	Model  = "model"
	Effort = "thought_level"
)

// resetTimeout is how long an agent may take to put an option back after a turn.
const resetTimeout = 10 * time.Second

// settings are what a session can be set to. Modes and Models are older forms of its options.
type settings struct {
	ConfigOptions []option
	Modes         struct {
		CurrentModeID  string
		AvailableModes []struct{ ID string }
	}
	Models *struct{ CurrentModelID string }
}

type option struct {
	ID, Category string
	CurrentValue any // a string, but for a switch
	Options      []choice
}

// A choice is a value, or a group of them.
type choice struct {
	Value   string
	Options []struct{ Value string }
}

// values returns those that the option can have.
func (o *option) values() (values []string) {
	for _, c := range o.Options {
		values = append(values, c.Value)
		for _, member := range c.Options {
			values = append(values, member.Value)
		}
	}
	return values
}

// option returns the first of a category, or the zero option.
func (s *Session) option(category string) *option {
	if i := slices.IndexFunc(s.state.ConfigOptions, func(o option) bool { return o.Category == category }); i >= 0 {
		return &s.state.ConfigOptions[i]
	}
	return new(option)
}

// Offers reports whether the agent lists a value for the option of a category.
func (s *Session) Offers(category, value string) bool {
	return slices.Contains(s.option(category).values(), value) ||
		category == Mode && slices.Contains(s.state.Modes.AvailableModes, struct{ ID string }{value})
}

// Select sets the option of a category.
func (s *Session) Select(ctx context.Context, category, value string) (err error) {
	switch o := s.option(category); {
	case o.CurrentValue == value:
	case o.ID != "":
		var set settings
		err = s.Call(ctx, "session/set_config_option", driver.Object{"sessionId": s.id, "configId": o.ID, "value": value}, &set)
		if o.CurrentValue = value; set.ConfigOptions != nil {
			s.state.ConfigOptions = set.ConfigOptions
		}
	case category == Mode && s.state.Modes.CurrentModeID == value:
	case category == Mode:
		err = s.Call(ctx, "session/set_mode", driver.Object{"sessionId": s.id, "modeId": value}, nil)
	case category == Model && s.state.Models != nil:
		err = s.Call(ctx, "session/set_model", driver.Object{"sessionId": s.id, "modelId": value}, nil)
	default:
		return driver.Failed(s.agent.Name, fmt.Sprintf("it has no setting for its %s, so that cannot be %q.", category, value))
	}
	if driver.RefusalCode(err) != 0 {
		return driver.Failed(s.agent.Name, fmt.Sprintf("it refused the %s %q: %v", category, value, err))
	}
	return err
}

// SelectModel selects a model, which the agent may list after its provider's name. If it has no such setting, the next turn says so.
func (s *Session) SelectModel(ctx context.Context, name string) error {
	o := s.option(Model)
	if o.ID == "" && s.state.Models == nil {
		s.notices = append(s.notices, event.Notice{Level: event.Warning, Text: fmt.Sprintf("%s cannot be told to use the model %q, and chooses its own.", s.agent.Name, name)})
		return nil
	}
	values := o.values()
	if i := slices.IndexFunc(values, func(v string) bool { return strings.HasSuffix(v, "/"+name) }); i >= 0 && !slices.Contains(values, name) {
		name = values[i]
	}
	return s.Select(ctx, Model, name)
}

// efforts are in falling order.
var efforts = []event.Effort{event.MaxEffort, event.XHighEffort, event.HighEffort, event.MediumEffort, event.LowEffort}

// setEffort selects an effort, or the next lower one that the agent has, until reset is called.
func (s *Session) setEffort(ctx context.Context, effort event.Effort, emit func(event.Data)) (reset func(), _ error) {
	if effort == "" {
		return func() {}, nil
	}
	levels := efforts[max(slices.Index(efforts, effort), 0):]
	i := slices.IndexFunc(levels, func(e event.Effort) bool { return s.Offers(Effort, string(e)) })
	if i < 0 {
		emit(event.Notice{Level: event.Warning, Text: fmt.Sprintf("%s has no effort %q for this model, and uses its usual one.", s.agent.Name, effort)})
		return func() {}, nil
	}
	usual, _ := s.option(Effort).CurrentValue.(string)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resetTimeout)
		defer cancel()
		if s.Alive() && s.Select(ctx, Effort, usual) != nil {
			s.Kill()
		}
	}, s.Select(ctx, Effort, string(levels[i]))
}
