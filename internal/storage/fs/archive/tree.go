package archive

import (
	"io/fs"
	"strings"
)

// A tree has the names of an archive's entries, to check them against each other.
type tree struct {
	root  *node
	size  int
	links []*node
}

type node struct {
	parent   *node
	children map[string]*node // nil unless it is a directory

	// These are set for a symbolic link.
	name, target string
	followed     bool
	leadsTo      place
}

// A place is where a path leads: to a node, and then down so many names that the tree lacks. The zero place is outside.
type place struct {
	*node
	below int
}

func newTree() *tree { return &tree{root: &node{children: make(map[string]*node)}} }

// add records an entry whose name is clean.
func (t *tree) add(e entry) error {
	target := e.target
	switch kind := e.mode.Type(); {
	case e.hard:
		original := t.find(e.target)
		if original == nil || original.children != nil {
			return invalid("The hard link %.200q names %.200q, which is no earlier file of the archive.", e.name, e.target)
		}
		target = original.target
	case kind == fs.ModeSymlink && (target == "" || len(target) > maxPath || strings.ContainsRune(target, 0)):
		return invalid("The link %.200q has a target that is empty, has a NUL, or is over the limit of %d bytes.", e.name, maxPath)
	case kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink:
		return invalid("The entry %.200q is no file, directory or link.", e.name)
	}
	at := t.root
	for rest, more := e.name, true; more; {
		var element string
		element, rest, more = strings.Cut(rest, "/")
		isDir, child := more || e.mode.IsDir(), at.children[element]
		switch {
		case child == nil:
			if child = (&node{parent: at}); isDir {
				child.children = make(map[string]*node)
			}
			at.children[strings.Clone(element)] = child
			t.size++
		case isDir && child.target != "":
			return invalid("The entry %.200q would be written through the link %.200q.", e.name, child.name)
		case isDir != (child.children != nil):
			return invalid("The entry %.200q clashes with an earlier one: %.200q is both a file and a directory.", e.name, element)
		}
		at = child
	}
	if at.target = target; target != "" {
		at.name, t.links = e.name, append(t.links, at)
	}
	return nil
}

func (t *tree) find(name string) *node {
	at := t.root
	for element := range strings.SplitSeq(name, "/") {
		if at = at.children[element]; at == nil {
			break
		}
	}
	return at
}

// stripTop makes the root's only entry the root, if that is a directory, and returns its name with a slash.
func (t *tree) stripTop() string {
	for name, child := range t.root.children {
		if len(t.root.children) == 1 && child.children != nil {
			t.root, child.parent = child, nil
			return name + "/"
		}
	}
	return ""
}

// escaping returns the links that lead out of the tree, by themselves or through others.
func (t *tree) escaping() (out []*node) {
	for _, link := range t.links {
		if link.target != "" && link.follow().node == nil {
			out = append(out, link)
		}
	}
	return out
}

// follow returns where a link leads. It resolves each link once, so long chains cost little, and a loop ends where it began.
func (n *node) follow() place {
	if !n.followed {
		n.followed, n.leadsTo = true, place{n, 1}
		n.leadsTo = place{node: n.parent}.walk(n.target)
	}
	return n.leadsTo
}

func (p place) walk(name string) place {
	if strings.HasPrefix(name, "/") {
		return place{}
	}
	for element := range strings.SplitSeq(name, "/") {
		switch child := p.children[element]; {
		case element == "" || element == ".":
		case element == ".." && p.below > 0:
			p.below--
		case element == "..":
			p.node = p.parent
		case p.below > 0 || child == nil:
			p.below++
		case child.target != "":
			p = child.follow()
		default:
			p.node = child
		}
		if p.node == nil {
			break
		}
	}
	return p
}

// Escaping returns the names of the links for which [Open] would refuse an archive. links maps clean names to targets.
func Escaping(links map[string]string) (names []string) {
	t := newTree()
	for name, target := range links {
		if t.add(entry{name: name, mode: fs.ModeSymlink, target: target}) != nil {
			names = append(names, name)
		}
	}
	for _, link := range t.escaping() {
		names = append(names, link.name)
	}
	return names
}
