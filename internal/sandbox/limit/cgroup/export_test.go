package cgroup

// OpenAt is Open with a directory in place of /proc/self.
var OpenAt = open

// EnterScopeAt is EnterScope with a directory in place of /proc/self, on a host that has systemd.
var EnterScopeAt = enterScope

// Unified returns a parent in this process's v2 cgroup that needs no controller, or nil.
func Unified(name string) *Parent {
	dir, unified := ownDir("/proc/self", "none")
	if !unified || dir == "" {
		return nil
	}
	return &Parent{prefix: name + "-", hierarchies: []*hierarchy{{dir: dir, unified: true}}}
}

// Dir returns the first of a group's directories.
func (g *Group) Dir() string { return g.dir(g.hierarchies[0]) }
