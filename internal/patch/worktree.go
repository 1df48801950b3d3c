package patch

import (
	"path"
	"strings"

	"github.com/berth/berth/internal/overlay"
)

// A worktree says which files of one workspace git sees. It follows a
// depth-first walk, and answers for the entries of the directories that the walk is in.
type worktree struct {
	metadata
	current *scope
}

// A scope is a directory, with the rules that it adds.
type scope struct {
	parent  *scope
	dir     string
	rules   rules
	repo    *repository // if this is the top of one
	ignored bool        // so only what is tracked counts, and no rule below can change that
	// sealed says that this is a repository within another, whose rules do not reach
	// into it. Rules from outside any repository are for the diff alone, and do.
	sealed bool
}

func newWorktree(root overlay.View) *worktree {
	return &worktree{metadata: metadata{root: root, room: maxMetadata}}
}

// enter notes a directory, and reports whether git may see anything in it. One that is asked for is never ignored.
func (w *worktree) enter(dir string, view overlay.View, asked bool) (seen bool, _ error) {
	s := &scope{parent: w.scopeOf(dir), dir: dir}
	w.current = s
	s.ignored = !view.IsDir() || !asked && s.parent.ignores(dir, true)
	if !view.IsDir() || s.ignored && !s.parent.tracks(dir, true) {
		return asked, nil
	}
	if s.repo = w.repository(dir, view); s.repo != nil {
		s.ignored, s.sealed = false, s.parent.inRepository()
	}
	if !s.ignored {
		s.rules = w.rules(w.child(view, ".gitignore"))
	}
	return true, w.err
}

// sees reports whether git would see a file at name.
func (w *worktree) sees(name string) bool {
	s := w.scopeOf(name)
	return !s.ignores(name, false) || s.tracks(name, false)
}

// scopeOf returns the scope that has name, and leaves those that the walk is done with.
func (w *worktree) scopeOf(name string) *scope {
	for dir := path.Dir(name); w.current != nil && w.current.dir != dir; {
		w.current = w.current.parent
	}
	return w.current
}

func (s *scope) relative(name string) string { return strings.TrimPrefix(name[len(s.dir):], "/") }

func (s *scope) inRepository() bool { return s != nil && (s.repo != nil || s.parent.inRepository()) }

func (s *scope) tracks(name string, isDir bool) bool {
	return s != nil && (s.repo != nil && s.repo.tracks(s.relative(name), isDir) || s.parent.tracks(name, isDir))
}

// ignores judges an entry of s. The nearest file of rules that matches it decides.
func (s *scope) ignores(name string, isDir bool) bool {
	if s.ignored {
		return true
	}
	for ; s != nil; s = s.parent {
		ignored, matched := s.rules.judge(s.relative(name), isDir)
		if !matched && s.repo != nil {
			ignored, matched = s.repo.exclude.judge(s.relative(name), isDir)
		}
		if matched || s.sealed {
			return ignored
		}
	}
	return false
}
