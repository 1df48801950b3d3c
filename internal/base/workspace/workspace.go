// Package workspace names the place where every sandbox keeps its user's files.
package workspace

import "path"

// Dir is its path in the sandbox.
const Dir = "/workspace"

// StagingPrefix begins the names of the directories in / where files wait on their way into or out of the workspace. No checkpoint has them.
const StagingPrefix = ".berth-staging-"

// Abs resolves name against the workspace. It does not clean "..", whose meaning depends on the symlinks in the path.
func Abs(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return Dir + "/" + name
}

// Below returns the clean, absolute form of a directory, or "" for the workspace itself.
func Below(dir string) string {
	if dir = path.Clean(Abs(dir)); dir == Dir {
		return ""
	}
	return dir
}
