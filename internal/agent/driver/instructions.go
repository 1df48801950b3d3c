package driver

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/sandbox"
)

// maxInstructions is the largest file of a project's instructions that berth passes on itself.
const maxInstructions = 256 << 10

// ProjectInstructions are a project's files of instructions for any CLI: for each of [Options.ProjectDirs], those that it has.
type ProjectInstructions [][]instructionsFile

type instructionsFile struct{ path, text string }

// ReadInstructions returns the project's. It leaves out a file that cannot be read.
func ReadInstructions(ctx context.Context, box *sandbox.Sandbox, opts Options) (all ProjectInstructions) {
	for _, dir := range opts.ProjectDirs() {
		var files []instructionsFile
		for _, name := range []string{"AGENTS.md", "CLAUDE.md", "GEMINI.md"} {
			if text, err := box.ReadFile(ctx, dir+"/"+name, maxInstructions); err == nil {
				files = append(files, instructionsFile{dir + "/" + name, strings.ToValidUTF8(string(text), "\ufffd")})
			}
		}
		all = append(all, files)
	}
	return all
}

// Has reports whether any directory has a file of one of these names.
func (all ProjectInstructions) Has(names ...string) bool {
	return slices.ContainsFunc(slices.Concat(all...), func(f instructionsFile) bool { return slices.Contains(names, path.Base(f.path)) })
}

// Missed returns, as text to add to a CLI's instructions, the first file of each directory that has none of the names which the CLI reads itself.
func (all ProjectInstructions) Missed(own ...string) string {
	var text strings.Builder
	for _, files := range all {
		if len(files) > 0 && !(ProjectInstructions{files}).Has(own...) {
			text.WriteString("\n\nThe project's instructions, from " + files[0].path + ":\n\n" + files[0].text)
		}
	}
	return text.String()
}
