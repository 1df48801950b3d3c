// Package rules decides whether a command, an edit or an MCP tool is allowed, denied or asked about.
//
// It errs towards asking. An allow rule covers only what it plainly names. An ask or deny rule restricts all that it
// names in any spelling, and what merely might be that is asked about.
package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
)

// Limits. docs/limits.md states them.
const (
	maxRules    = 1000
	maxRuleSize = 1000 // bytes
)

// A Policy is a chat's rules and remembered answers, ready for matching.
type Policy struct {
	commands   []commandRule
	paths      []nameRule
	tools      []nameRule
	remembered []Remembered
	fallback   Verdict // for what no rule matches
}

// A nameRule is a rule for paths or for tools.
type nameRule struct {
	event.Rule
	names *regexp.Regexp
}

// Check reports what is wrong with a chat's or an agent's rules.
func Check(list []event.Rule) error {
	if len(list) > maxRules {
		return fault.BadRequest("approval_rules has %d rules, and the limit is %d.", len(list), maxRules)
	}
	_, err := NewPolicy(list, nil, event.Ask)
	return err
}

// NewPolicy compiles rules. What they and the remembered answers leave open gets the action fallback.
func NewPolicy(list []event.Rule, remembered []Remembered, fallback event.Action) (*Policy, error) {
	p := &Policy{remembered: remembered, fallback: Verdict{Action: fallback}}
	for i, r := range list {
		if err := p.add(r); err != nil {
			return nil, fault.BadRequest("Rule %d of approval_rules: %v.", i+1, err)
		}
	}
	return p, nil
}

func (p *Policy) add(r event.Rule) error {
	subjects := slices.DeleteFunc([]string{r.Command, r.Path, r.Tool}, func(s string) bool { return s == "" })
	switch {
	case !slices.Contains(strictness, r.Action):
		return fmt.Errorf("its action must be allow, ask or deny, not %.40q", r.Action)
	case len(subjects) != 1:
		return errors.New("it must have exactly one of command, path and tool")
	case len(subjects[0]) > maxRuleSize || controlCharacter.MatchString(subjects[0]):
		return fmt.Errorf("it must have at most %d bytes, and no control character", maxRuleSize)
	case r.Command != "":
		return p.addCommand(r)
	case r.Path != "":
		return p.addPath(r)
	}
	return p.addTool(r)
}

// wildcard compiles a pattern in which * stands for any text.
func wildcard(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD")), `\*`, ".*") + "$")
}

// matchName returns the verdict of the rules that match a name.
func matchName(list []nameRule, name string) (v Verdict) {
	for _, r := range list {
		if r.names.MatchString(name) {
			v = v.and(by(r.Rule))
		}
	}
	return v
}

// A Verdict is what to do, and why. The zero value leaves that open.
type Verdict struct {
	Action     event.Action
	Rules      []event.Rule // that led to it
	Remembered bool         // An earlier answer led to it.
	Paths      []string     // the files of an edit that are to be asked about
}

var strictness = []event.Action{event.Allow, event.Ask, event.Deny}

// by returns the verdict of a rule that matches.
func by(r event.Rule) Verdict { return Verdict{Action: r.Action, Rules: []event.Rule{r}} }

// inDoubt returns the verdict of an ask or deny rule that might match.
func inDoubt(r event.Rule) Verdict { return Verdict{Action: event.Ask, Rules: []event.Rule{r}} }

// and returns the stricter of two verdicts, or if they agree, one with the reasons of both.
func (v Verdict) and(other Verdict) Verdict {
	switch order := slices.Index(strictness, v.Action) - slices.Index(strictness, other.Action); {
	case order > 0:
		return v
	case order < 0:
		return other
	}
	return Verdict{v.Action, union(v.Rules, other.Rules), v.Remembered || other.Remembered, union(v.Paths, other.Paths)}
}

// or returns v, unless that is open.
func (v Verdict) or(other Verdict) Verdict {
	if v.Action == "" {
		return other
	}
	return v
}

func union[T comparable](a, b []T) []T {
	a = slices.Clip(a)
	for _, item := range b {
		if !slices.Contains(a, item) {
			a = append(a, item)
		}
	}
	return a
}
