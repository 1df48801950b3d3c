package rules

import (
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/event"
)

// maxDirs bounds the directories that a script is followed into.
const maxDirs = 8

// restrictFiles returns what the ask and deny rules for paths say of a script. They hold for its redirections as for
// an edit. What a program does with an argument is not known, so one that names a denied path is in doubt.
func (p *Policy) restrictFiles(s *script, at Place) (v Verdict) {
	if p.anyFile().Action == "" && !slices.ContainsFunc(p.remembered, func(r Remembered) bool { return r.Path != "" && !r.Approved }) {
		return v
	}
	dirs, known := s.dirs(at.Dir)
	var written []string
	for _, w := range s.writes {
		known = known && w.literal()
		for _, dir := range dirs {
			written = append(written, absolute(dir, w.text))
		}
	}
	files, complete := at.files(written)
	for _, file := range files {
		if one := p.file(file); one.Action != event.Allow {
			v = v.and(one)
		}
	}
	if len(written) > 0 && (!known || !complete) {
		v = v.and(p.anyFile())
	}
	named := s.reads
	for _, c := range s.commands {
		if !p.spelledOut(c) {
			named = slices.Concat(named, c.words[1:])
		}
	}
	for _, r := range p.paths {
		if r.Action == event.Deny && slices.ContainsFunc(named, func(w word) bool { return w.mayName(r, dirs) }) {
			v = v.and(inDoubt(r.Rule))
		}
	}
	return v
}

// mayName reports whether an argument, or what follows its "=", could be one of a rule's paths.
func (w word) mayName(r nameRule, dirs []string) bool {
	name := w.text[strings.IndexByte(w.text, '=')+1:]
	return w.unknown || w.glob && mayExpandTo(name, r.Path) ||
		slices.ContainsFunc(dirs, func(dir string) bool { return r.names.MatchString(path.Clean(absolute(dir, name))) })
}

// mayExpandTo reports whether a part of a shell's glob could become a name that a part of a rule's pattern matches. It
// goes only by the text before their first wildcards and after their last.
func mayExpandTo(glob, pattern string) bool {
	ends := func(part string) (prefix, suffix string, wild bool) {
		first := strings.IndexAny(part, "*?[{}")
		if first < 0 {
			return part, part, false
		}
		return part[:first], part[strings.LastIndexAny(part, "*?]{}")+1:], true
	}
	for part := range strings.SplitSeq(glob, "/") {
		prefix, suffix, wild := ends(part)
		if strings.Count(part, "{") != strings.Count(part, "}") { // The braces hold whole paths.
			return true
		}
		for want := range strings.SplitSeq(pattern, "/") {
			wantPrefix, wantSuffix, _ := ends(want)
			switch {
			case !wild || want == "" || want == "." || want == "**":
			case (part[0] == '*' || part[0] == '?') && want[0] == '.': // The shell's wildcards skip such names.
			case (strings.HasPrefix(prefix, wantPrefix) || strings.HasPrefix(wantPrefix, prefix)) && (strings.HasSuffix(suffix, wantSuffix) || strings.HasSuffix(wantSuffix, suffix)):
				return true
			}
		}
	}
	return false
}

// dirs returns the directories that a script may be in, since each cd may run or not. known is false if there may be others.
func (s *script) dirs(start string) (dirs []string, known bool) {
	dirs = []string{start}
	for _, c := range s.commands {
		if program := c.words[0].text; program != "cd" && program != "pushd" {
			continue
		}
		if len(c.words) != 2 || !c.words[1].literal() || strings.HasPrefix(c.words[1].text, "-") || 2*len(dirs) > maxDirs {
			return dirs, false
		}
		for _, dir := range dirs {
			dirs = union(dirs, []string{path.Clean(absolute(dir, c.words[1].text))})
		}
	}
	return dirs, true
}
