package rules

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/event"
)

// A commandRule is a rule for commands, with its words compiled.
type commandRule struct {
	event.Rule
	words []wordPattern // without a last *
	open  bool          // It ends with a *.
}

// A wordPattern is a word of a rule.
type wordPattern struct {
	text string
	*regexp.Regexp
}

func (p *Policy) addCommand(r event.Rule) error {
	rule, text := commandRule{Rule: r}, strings.TrimSpace(r.Command)
	s := parse(": "+text, 0) // After a command that does nothing, even the first word may have a wildcard.
	if s.fancy || s.opaque || len(s.commands) != 1 || len(s.commands[0].words) == 1 || assignment.MatchString(text) {
		return errors.New("its command must be the words of one command, with no operator, redirection, assignment or substitution")
	}
	words := s.commands[0].words[1:]
	if rule.open = words[len(words)-1].text == "*"; rule.open {
		words = words[:len(words)-1]
	}
	for i, w := range words {
		switch {
		case r.Action == event.Allow:
		case i == 0:
			w.text = path.Base(w.text)
		default:
			w.text = path.Clean(w.text)
		}
		rule.words = append(rule.words, wordPattern{w.text, wildcard(w.text)})
	}
	if r.Action == event.Allow && !rule.exact() && len(words) > 0 && slices.Contains(runners, path.Base(words[0].text)) {
		return fmt.Errorf("%s can run any command, so a rule that allows it must give the whole command, with no *", words[0].text)
	}
	p.commands = append(p.commands, rule)
	return nil
}

var assignment = regexp.MustCompile(`^\w+=`)

// exact reports whether the rule has no wildcard.
func (r commandRule) exact() bool { return !strings.Contains(r.Command, "*") }

// Command judges a shell script. Rules allow it only if they allow each of its commands, and it does nothing else.
func (p *Policy) Command(text string, at Place) Verdict {
	s := parse(text, 0)
	v := p.restrict(s, at)
	for _, c := range s.commands {
		v = v.and(p.allowing(c).or(p.fallback))
	}
	if s.fancy || s.opaque || len(s.commands) == 0 {
		v = v.and(p.fallback)
	}
	return p.recall(v, Remembered{Command: text, Dir: at.Dir})
}

// allowing returns the verdict of the allow rules that cover a command.
func (p *Policy) allowing(c command) (v Verdict) {
	for _, r := range p.commands {
		if r.allows(c) {
			v = v.and(by(r.Rule))
		}
	}
	return v
}

// spelledOut reports whether a rule allows this very command, so that its author has seen all of it.
func (p *Policy) spelledOut(c command) bool {
	return slices.ContainsFunc(p.commands, func(r commandRule) bool { return r.exact() && r.allows(c) })
}

func (r commandRule) allows(c command) bool {
	if r.Action != event.Allow || c.inner != nil && !r.exact() || len(c.words) < len(r.words) || len(c.words) > len(r.words) && !r.open {
		return false
	}
	return slices.EqualFunc(r.words, c.words[:len(r.words)], func(want wordPattern, w word) bool {
		if w.text == want.text {
			return !w.unknown
		}
		return w.literal() && want.MatchString(w.text) && !slices.Contains(strings.Split(w.text, "/"), "..") // build/* must not stand for build/../src.
	})
}

// restrict returns the verdict of the ask and deny rules.
func (p *Policy) restrict(s *script, at Place) Verdict {
	v := p.restrictFiles(s, at)
	if s.opaque {
		v = v.and(p.anyCommand())
	}
	for _, c := range s.commands {
		for _, r := range p.commands {
			v = v.and(r.restricts(c))
		}
		if c.inner == nil {
			continue
		}
		if v = v.and(p.restrict(c.inner, at)); !p.spelledOut(c) {
			v = v.and(p.anyCommand())
		}
	}
	return v
}

// anyCommand returns what the rules say of a command that is not known.
func (p *Policy) anyCommand() Verdict {
	for _, r := range p.commands {
		if r.Action != event.Allow {
			return inDoubt(r.Rule)
		}
	}
	return p.anyFile()
}

// restricts matches an ask or deny rule. It holds for its program in any directory, with its options in any place,
// and whatever follows its other words. What could be another spelling of that is in doubt.
func (r commandRule) restricts(c command) Verdict {
	switch {
	case r.Action == event.Allow:
		return Verdict{}
	case len(r.words) == 0:
		return by(r.Rule)
	case !r.words[0].MatchString(path.Base(c.words[0].text)):
		return Verdict{}
	}
	var options, operands []string
	for _, w := range c.words[1:] {
		if name, _, _ := strings.Cut(w.text, "="); isOption(name) {
			options = append(options, name, w.text)
		} else {
			operands = append(operands, path.Clean(w.text))
		}
	}
	surely, perhaps := true, true
	for _, want := range r.words[1:] {
		if isOption(want.text) { // -f may be --force, and -rf may be -fr.
			surely, perhaps = surely && slices.ContainsFunc(options, want.MatchString), perhaps && len(options) > 0
			continue
		}
		i := slices.IndexFunc(operands, want.MatchString) // Those before it may be the values of options.
		surely, perhaps, operands = surely && i == 0, perhaps && i >= 0, operands[i+1:]
	}
	switch {
	case surely:
		return by(r.Rule)
	case perhaps || slices.ContainsFunc(c.words, func(w word) bool { return !w.literal() }):
		return inDoubt(r.Rule)
	}
	return Verdict{}
}

func isOption(text string) bool { return len(text) > 1 && text[0] == '-' }
