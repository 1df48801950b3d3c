package rules

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Past these bounds a script is opaque. They keep a decision quick, whatever the model writes.
const (
	maxScript = 256 << 10 // bytes
	maxWords  = 2000
	maxDepth  = 8 // of commands that run commands
)

var (
	controlCharacter = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f]`)
	// The parser joins the line after such a comment to the command before it, and bash does not.
	continuedComment = regexp.MustCompile(`#.*\\\n`)
	// bash runs a substitution in an array's index, even a quoted one, wherever a builtin takes a variable's name.
	runsInIndex = regexp.MustCompile("(?s)\\w\\[.*(\\$\\(|`)")

	expands    = regexp.MustCompile(`(?s)[*?]|\[.*\]|\{.*(,|\.\.).*\}|^~[^/]`) // in the unquoted text of a word
	escape     = regexp.MustCompile(`(?s)\\(.)`)
	quotedEsc  = regexp.MustCompile("\\\\([$`\"\\\\])")
	descriptor = regexp.MustCompile(`^(\d+-?|-)$`)
	noFile     = regexp.MustCompile(`^/dev/(null|stdout|stderr)$`)
)

// A script is what the text of a shell script shows of what it will do.
type script struct {
	commands []command // every simple command, however deeply it is nested
	writes   []word    // the files that output is redirected to
	reads    []word    // and those that input is redirected from

	// fancy is set if it does more than run its commands as they are written, as with a substitution or a redirection.
	fancy bool
	// opaque is set if it may run commands that its text does not show, as through a variable that it assigns.
	opaque bool

	depth, words int
}

// A word is a program's name or an argument, without its quotes.
type word struct {
	text    string
	glob    bool // The shell may replace it with other words, such as the names of files.
	unknown bool // It has a substitution, so text means nothing.
}

func (w word) literal() bool { return !w.glob && !w.unknown }

// parse reads a script as bash would. What it cannot read is opaque.
func parse(text string, depth int) *script {
	s := &script{depth: depth, opaque: controlCharacter.MatchString(text) || continuedComment.MatchString(text)}
	if len(text) > maxScript {
		s.opaque = true
		return s
	}
	// bash runs the statements that come before an error, so they count.
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			s.opaque = true
			break
		}
		syntax.Walk(stmt, s.visit)
	}
	return s
}

// visit knows the harmless kinds of node by list, so that any other is opaque.
func (s *script) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case nil, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause, *syntax.WhileClause, *syntax.TimeClause,
		*syntax.Word, *syntax.Lit, *syntax.DblQuoted:
	case *syntax.Stmt: // Codex may run a script in dash, where "a &>f b" is two commands.
		s.opaque = s.opaque || n.Cmd != nil && slices.ContainsFunc(n.Redirs, func(r *syntax.Redirect) bool {
			return (r.Op == syntax.RdrAll || r.Op == syntax.AppAll) && n.Cmd.End().After(r.Pos())
		})
	case *syntax.SglQuoted: // And there $'\' is a whole string.
		s.opaque = s.opaque || n.Dollar && strings.Contains(n.Value, "'")
	case *syntax.CallExpr:
		words := make([]word, len(n.Args))
		for i, arg := range n.Args {
			words[i] = wordOf(arg)
		}
		s.add(words)
	case *syntax.Redirect:
		s.redirect(n)
	case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ForClause, *syntax.WordIter, *syntax.CaseClause, *syntax.CaseItem:
		s.fancy = true
	case *syntax.ParamExp: // Only $name and ${name} never evaluate the variable.
		s.fancy = true
		s.opaque = s.opaque || n.Param == nil || n.Excl || n.Index != nil || n.Slice != nil || n.Exp != nil
	default:
		s.opaque = true
	}
	return true
}

func (s *script) add(words []word) {
	if s.words += len(words); len(words) == 0 || s.words > maxWords || s.depth > maxDepth || !words[0].literal() {
		s.opaque = true
		return
	}
	for _, w := range words {
		s.fancy = s.fancy || w.unknown
		s.opaque = s.opaque || runsInIndex.MatchString(w.text)
	}
	s.commands = append(s.commands, command{words, innerScript(words, s.depth+1)})
}

func (s *script) redirect(r *syntax.Redirect) {
	target := wordOf(r.Word)
	switch {
	case r.N != nil && !descriptor.MatchString(r.N.Value): // {name}> assigns a variable.
		s.opaque = true
	case r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc:
		s.fancy = true
	case target.literal() && noFile.MatchString(target.text):
	case target.literal() && descriptor.MatchString(target.text) && (r.Op == syntax.DplOut || r.Op == syntax.DplIn):
	case r.Op == syntax.RdrIn:
		s.fancy, s.reads = true, append(s.reads, target)
	default:
		s.fancy, s.writes = true, append(s.writes, target)
	}
}

func wordOf(w *syntax.Word) word {
	var text, unquoted strings.Builder
	for _, part := range w.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text.WriteString(escape.ReplaceAllString(p.Value, "$1"))
			unquoted.WriteString(escape.ReplaceAllString(p.Value, "_"))
		case *syntax.SglQuoted:
			if p.Dollar {
				return word{unknown: true}
			}
			text.WriteString(p.Value)
		case *syntax.DblQuoted:
			for _, inner := range p.Parts {
				lit, ok := inner.(*syntax.Lit)
				if !ok || p.Dollar {
					return word{unknown: true}
				}
				text.WriteString(quotedEsc.ReplaceAllString(lit.Value, "$1"))
			}
		default:
			return word{unknown: true}
		}
	}
	return word{text: text.String(), glob: expands.MatchString(unquoted.String())}
}
