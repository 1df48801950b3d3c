package patch

import (
	"path"
	"strings"

	"github.com/berth/berth/internal/storage/fs/overlay"
)

// A worktree says which files of one workspace are visible to git: tracked, or not ignored.
// It follows a depth-first walk, and knows only the directories that the walk is in.
type worktree struct {
	metadata
	current *scope
}

// A scope is a directory, with the rules that it adds.
type scope struct {
	parent  *scope
	dir     string
	rules   rules
	repo    *repository // set if this directory is a repository's root
	ignored bool        // so only what is tracked counts, and no rule below can change that
	// nested marks a repository within another, whose rules do not apply in it.
	// Rules from outside any repository exist only for the diff, and do apply.
	nested bool
}

func newWorktree(root overlay.View) *worktree {
	return &worktree{metadata: metadata{root: root, budget: maxMetadata}}
}

// enter records a directory, and reports whether anything in it may be visible. One that the caller requested is never ignored.
func (w *worktree) enter(dir string, view overlay.View, requested bool) (seen bool, _ error) {
	s := &scope{parent: w.scopeOf(dir), dir: dir}
	w.current = s
	s.ignored = !view.IsDir() || !requested && s.parent.ignores(dir, true)
	if !view.IsDir() || s.ignored && !s.parent.tracks(dir, true) {
		return requested, nil
	}
	if s.repo = w.repository(dir, view); s.repo != nil {
		s.ignored, s.nested = false, s.parent.inRepository()
	}
	if !s.ignored {
		s.rules = w.rules(w.child(view, ".gitignore"))
	}
	return true, w.err
}

// visible reports whether a file at name is tracked or not ignored.
func (w *worktree) visible(name string) bool {
	s := w.scopeOf(name)
	return !s.ignores(name, false) || s.tracks(name, false)
}

// scopeOf returns the scope of name's directory, and pops the scopes that the walk has left.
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

// ignores reports whether an entry of s is ignored. The nearest ignore file that matches it decides.
func (s *scope) ignores(name string, isDir bool) bool {
	if s.ignored {
		return true
	}
	for ; s != nil; s = s.parent {
		ignored, matched := s.rules.match(s.relative(name), isDir)
		if !matched && s.repo != nil {
			ignored, matched = s.repo.exclude.match(s.relative(name), isDir)
		}
		if matched || s.nested {
			return ignored
		}
	}
	return false
}
