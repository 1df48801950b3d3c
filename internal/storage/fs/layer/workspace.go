package layer

import "path"

// Workspace is where every sandbox keeps its user's files.
const Workspace = "/workspace"

// Abs resolves name against the workspace. It does not clean "..", whose meaning depends on the symlinks in the path.
func Abs(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return Workspace + "/" + name
}
