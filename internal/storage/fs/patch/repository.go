package patch

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

const (
	// maxMetadata bounds the memory that one workspace's ignore files and indexes take, as read and as parsed.
	maxMetadata = 256 << 20
	itemCost    = 32 // the memory overhead of a rule or a tracked path
	maxLinks    = 8
	maxPath     = 4096
	maxName     = 255
)

// A repository holds a git directory's tracked paths and exclude rules; see gitrepository-layout(5).
type repository struct {
	tracked []string // sorted
	exclude rules
}

// tracks reports whether the index has name, or for a directory anything below it.
func (r *repository) tracks(name string, isDir bool) bool {
	if _, found := slices.BinarySearch(r.tracked, name); found || !isDir {
		return found
	}
	i, _ := slices.BinarySearch(r.tracked, name+"/")
	return i < len(r.tracked) && strings.HasPrefix(r.tracked[i], name+"/")
}

// metadata reads git's files from a workspace, which is untrusted. What is missing
// or malformed counts as empty. After an error it reads nothing more.
type metadata struct {
	root   overlay.View
	budget int // bytes left of maxMetadata
	err    error
}

// repository returns the repository whose working tree is dir, or nil.
func (m *metadata) repository(dir string, view overlay.View) *repository {
	if !m.child(view, ".git").Exists() {
		return nil
	}
	gitDir := path.Join(workspace.Dir, dir, ".git")
	if target, ok := strings.CutPrefix(m.line(gitDir), "gitdir: "); ok { // a submodule, or a linked worktree
		gitDir = resolve(path.Dir(gitDir), target)
	}
	if !m.find(gitDir + "/HEAD").Exists() {
		return nil
	}
	common := resolve(gitDir, m.line(gitDir+"/commondir"))
	own := m.index(gitDir + "/index")
	if own.shared != nil {
		shared := m.index(fmt.Sprintf("%s/sharedindex.%x", gitDir, own.shared))
		dropDeleted(shared.paths, own.deleted)
		own.paths = append(own.paths, shared.paths...)
	}
	slices.Sort(own.paths)
	return &repository{own.paths, m.rules(m.find(common + "/info/exclude"))}
}

func resolve(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

func (m *metadata) index(name string) index {
	x := parseIndex(m.read(m.find(name)), m.budget)
	m.spend(int64(x.size))
	return x
}

func (m *metadata) rules(file overlay.View) rules {
	text := string(m.read(file))
	if !m.spend(int64(strings.Count(text, "\n")) * itemCost) {
		return nil
	}
	return parseRules(text)
}

// line returns the content of a file that holds a path.
func (m *metadata) line(name string) string {
	if file := m.find(name); file.IsFile() && file.Top().Info().Size <= maxPath {
		return strings.TrimRight(string(m.read(file)), "\r\n")
	}
	return ""
}

// read returns a regular file's content.
func (m *metadata) read(file overlay.View) (content []byte) {
	if file.IsFile() && m.spend(file.Top().Info().Size) {
		content, m.err = overlay.ReadAll(file.Top(), file.Top().Info().Size)
	}
	return content
}

func (m *metadata) spend(size int64) bool {
	if m.err == nil && size > int64(m.budget) {
		m.err = fault.TooLarge.New("too_large", "The .gitignore files and git indexes are over the limit of %d MiB. Narrow the diff with path.", maxMetadata>>20)
	}
	m.budget -= int(min(size, int64(m.budget)))
	return m.err == nil
}

func (m *metadata) child(dir overlay.View, name string) (child overlay.View) {
	if m.err == nil {
		child, m.err = dir.Child(name)
	}
	return child
}

// find looks up a sandbox's absolute path. It follows links, as far as they stay in the workspace.
func (m *metadata) find(name string) overlay.View {
	for range maxLinks {
		rest, inside := strings.CutPrefix(name, workspace.Dir+"/")
		if !inside || strings.Contains(name, "\x00") {
			break
		}
		dir, view := workspace.Dir, m.root
		for {
			var element string
			if element, rest, _ = strings.Cut(rest, "/"); len(element) > maxName {
				return overlay.View{}
			}
			if view = m.child(view, element); view.Exists() && view.Top().Info().Mode.Type() == fs.ModeSymlink {
				break
			}
			if dir += "/" + element; rest == "" {
				return view
			}
		}
		name = path.Join(resolve(dir, view.Top().Info().Target), rest)
	}
	return overlay.View{}
}
