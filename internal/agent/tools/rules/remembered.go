package rules

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
)

// Limits. docs/limits.md states them.
const (
	maxRemembered = 2000
	maxShown      = 500 // bytes of each text that is kept for people to read
)

// A Remembered is an answer that holds again for the same command in the same directory, the same path, or the same tool.
// It is stored as JSON. Its id is a hash of what it covers, so a long text can be kept in part.
type Remembered struct {
	ID       string `json:"id"`
	Approved bool   `json:"approved"`
	Command  string `json:"command,omitempty"`
	Dir      string `json:"cwd,omitempty"`
	Path     string `json:"path,omitempty"`
	Tool     string `json:"tool,omitempty"`
}

func (r Remembered) hash() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{r.Command, r.Dir, r.Path, r.Tool}))
	return fmt.Sprintf("answer_%x", sum[:16])
}

// Remember returns list with more answers, which need no ids. Each replaces any earlier one about the same thing.
func Remember(list []Remembered, answers ...Remembered) ([]Remembered, error) {
	for _, a := range answers {
		id := a.hash()
		list = append(Forget(list, id), Remembered{id, a.Approved, shorten(a.Command), shorten(a.Dir), shorten(a.Path), shorten(a.Tool)})
	}
	if len(list) > maxRemembered {
		return nil, fault.BadRequest("A chat remembers at most %d answers. Remove some, or answer without remember.", maxRemembered)
	}
	return list, nil
}

// Forget returns list without the answer that has an id.
func Forget(list []Remembered, id string) []Remembered {
	return slices.DeleteFunc(slices.Clone(list), func(r Remembered) bool { return r.ID == id })
}

func shorten(text string) string {
	if len(text) <= maxShown {
		return text
	}
	return strings.ToValidUTF8(text[:maxShown], "") + "…"
}

// recall returns the remembered answer about a subject, if there is one, and else v. No answer overrules a denial.
func (p *Policy) recall(v Verdict, subject Remembered) Verdict {
	id := subject.hash()
	switch i := slices.IndexFunc(p.remembered, func(r Remembered) bool { return r.ID == id }); {
	case i < 0 || v.Action == event.Deny:
		return v
	case p.remembered[i].Approved:
		return Verdict{Action: event.Allow, Remembered: true}
	}
	return Verdict{Action: event.Deny, Remembered: true}
}
