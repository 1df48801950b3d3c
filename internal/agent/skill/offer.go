package skill

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
)

// root is outside every checkpoint, so a chat's skills follow its settings and not its rewinds.
const root = sandbox.RunDir + "/skills"

const (
	maxText   = 256 << 10 // bytes of a file that the tool returns
	maxListed = 100       // files that it names beside a SKILL.md
)

// Dir returns where the skill's files are in a sandbox.
func (s Skill) Dir() string { return root + "/" + s.Name }

// Install makes skills, whose Files are set, the only ones in a sandbox.
func Install(ctx context.Context, box *sandbox.Sandbox, skills []Skill) error {
	if err := box.Remove(ctx, root); err != nil && !errors.Is(err, fs.ErrNotExist) { // Most sandboxes have none, and need no process.
		if _, err := box.Run(ctx, sandbox.Command{Args: []string{"/bin/rm", "-rf", root}}); err != nil {
			return err
		}
	}
	for _, s := range skills {
		for _, f := range s.Files {
			mode := fs.FileMode(0o644)
			if f.Executable {
				mode = 0o755
			}
			if err := box.WriteFile(ctx, s.Dir()+"/"+f.Path, bytes.NewReader(f.Content), mode); err != nil {
				return fmt.Errorf("install the skill %s: %w", s.Name, err)
			}
		}
	}
	return nil
}

// Instructions tells an agent of its skills. tool describes the tool that reads one, and is empty if the agent has none.
func Instructions(skills []Skill, tool string) string {
	if len(skills) == 0 {
		return ""
	}
	how := "read its " + Manifest
	if tool != "" {
		how += " with " + tool
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n\nYou have these skills. When a task fits one, first %s, and follow it. Each one's files are in %s/NAME.\n", how, root)
	for _, s := range skills {
		fmt.Fprintf(&text, "\n- %s: %s", s.Name, s.Description)
	}
	return text.String()
}

// Find returns the skill that has a name.
func Find(skills []Skill, name string) (Skill, error) {
	var names []string
	for _, s := range skills {
		if s.Name == name {
			return s, nil
		}
		names = append(names, s.Name)
	}
	return Skill{}, fault.BadRequest("There is no skill %.80q. There are: %s.", name, strings.Join(names, ", "))
}

// Text returns, for an agent, one of the skill's files, or else its SKILL.md and the names of the others. Files must be set.
func (s Skill) Text(name string) (string, error) {
	name = path.Clean(cmp.Or(strings.TrimPrefix(name, s.Dir()+"/"), Manifest))
	i := slices.IndexFunc(s.Files, func(f File) bool { return f.Path == name })
	if i < 0 {
		return "", fault.BadRequest("The skill has no file %.80q. %s", name, s.describeFiles())
	}
	text, ok := decode(s.Files[i].Content)
	switch {
	case !ok:
		return "", fault.BadRequest("It is not text. It is at %s/%s.", s.Dir(), name)
	case len(text) > maxText:
		return fmt.Sprintf("%s\n\n[It is cut here. The whole is at %s/%s.]", strings.ToValidUTF8(text[:maxText], ""), s.Dir(), name), nil
	case name == Manifest && len(s.Files) > 1:
		return text + "\n\n" + s.describeFiles(), nil
	}
	return text, nil
}

func (s Skill) describeFiles() string {
	var names []string
	for _, f := range s.Files[:min(len(s.Files), maxListed)] {
		names = append(names, f.Path)
	}
	if more := len(s.Files) - maxListed; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("Its files, in %s, are: %s.", s.Dir(), strings.Join(names, ", "))
}
