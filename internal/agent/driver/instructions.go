package driver

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/tail"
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

// outerSkillsScript takes a folder and directories, and prints the path and the front matter of each of their skills.
const outerSkillsScript = `for dir; do for skill in "$dir"/$0/skills/*/SKILL.md "$dir"/.agents/skills/*/SKILL.md; do
		[ -f "$skill" ] && echo "$skill" && sed -n '/^---/,/^---/{p;1!{/^---/q;};}' "$skill" | head -c 2000
	done; done | head -c 60000`

// OuterSkills returns instructions about the skills above where the agent works, for a CLI that does not look there.
// They are in ".agents/skills", and likewise in the CLI's own folder, which may be a pattern.
func OuterSkills(ctx context.Context, box *sandbox.Sandbox, opts Options, folder string) (string, error) {
	dirs := opts.ProjectDirs()
	if len(dirs) == 1 {
		return "", nil
	}
	out := tail.New(64 << 10)
	_, err := box.Run(ctx, sandbox.Command{Args: append([]string{"/bin/sh", "-c", outerSkillsScript, folder}, dirs[:len(dirs)-1]...), Stdout: out})
	if skills := out.Take(); skills != "" {
		return "\n\nThe project also has these skills. When one fits the task, read its file and follow it.\n\n" + skills, err
	}
	return "", err
}
