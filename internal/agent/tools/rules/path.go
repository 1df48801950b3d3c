package rules

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/pattern"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox"
)

// maxFiles bounds the links that one decision follows. Any more files are in doubt.
const maxFiles = 1000

// A Place is where a command runs, or an edit is made.
type Place struct {
	Dir string // absolute
	// Resolve returns where an absolute path leads once its links are followed. The file need not exist.
	Resolve func(name string) (string, error)
}

// absolute puts a relative name in dir. It does not clean "..", whose meaning depends on links.
func absolute(dir, name string) string {
	switch {
	case path.IsAbs(name):
		return name
	case name == "~" || strings.HasPrefix(name, "~/"):
		return sandbox.Home + name[1:]
	}
	return dir + "/" + name
}

func (p *Policy) addPath(r event.Rule) error {
	glob := strings.TrimSuffix(r.Path, "/")
	switch {
	case strings.ContainsAny(glob, "{}") || strings.HasPrefix(glob, "!"):
		return errors.New("its path cannot have braces, or begin with '!': write a rule for each pattern")
	case glob == "":
		glob = "/**"
	case !strings.Contains(glob, "/") && glob != "~" && glob != "." && glob != "..":
		glob = "**/" + glob
	}
	glob = strings.TrimSuffix(path.Clean(absolute(workspace.Dir, glob)), "/**") // All below a match is matched anyway.
	expr, err := pattern.Regexp(glob, pattern.Filenames|pattern.GlobLeadingDot)
	var names *regexp.Regexp
	if err == nil {
		names, err = regexp.Compile("(?s)^(?:" + expr + ")(?:/|$)")
	}
	if err != nil {
		return fmt.Errorf("its path is not a valid pattern: %w", err)
	}
	p.paths = append(p.paths, nameRule{r, names})
	return nil
}

// Edit judges an edit by all the files that it makes, changes, deletes or renames.
func (p *Policy) Edit(names []string, at Place) (v Verdict) {
	files, complete := at.files(names)
	for _, file := range files {
		one := p.file(file).or(p.fallback)
		if one.Action == event.Ask {
			one.Paths = []string{file}
		}
		v = v.and(one)
	}
	if !complete || len(files) == 0 {
		v = v.and(p.anyFile()).and(p.fallback)
	}
	return v
}

// file returns what the rules and remembered answers say of writing to a clean, absolute path.
func (p *Policy) file(name string) Verdict {
	return p.recall(matchName(p.paths, name), Remembered{Path: name})
}

// anyFile returns what the rules say of writing to a file that is not known.
func (p *Policy) anyFile() Verdict {
	for _, r := range p.paths {
		if r.Action != event.Allow {
			return inDoubt(r.Rule)
		}
	}
	return Verdict{}
}

// files returns the clean paths that a write to these names could change: their own, and those that links lead to.
// complete is false if there may be others.
func (at Place) files(names []string) (files []string, complete bool) {
	complete = len(names) <= maxFiles
	for _, name := range names[:min(len(names), maxFiles)] {
		if name == "" {
			complete = false
			continue
		}
		name = absolute(at.Dir, name)
		clean := path.Clean(name)
		files = union(files, []string{clean})
		for _, form := range union([]string{name}, []string{clean}) { // A CLI may clean a path before it opens it, or not.
			if target, err := at.Resolve(form); err == nil {
				files = union(files, []string{target})
			} else {
				complete = false
			}
		}
	}
	return files, complete
}
