package layer

import "path"

// Workspace is where every sandbox keeps its user's files.
const Workspace = "/workspace"

// Abs resolves name against the workspace. It leaves ".." for whoever
// can see the links on the way.
func Abs(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return Workspace + "/" + name
}
