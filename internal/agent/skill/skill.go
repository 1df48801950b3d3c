// Package skill checks and identifies skills: folders with a SKILL.md, in the format of agentskills.io.
//
// Every CLI gets them in one way. Its instructions list each skill's description, a tool of berth's own returns a
// skill's text, and the files are in the sandbox, for scripts to run.
package skill

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/berth/berth/internal/base/fault"
)

// Limits. docs/limits.md states them.
const (
	maxSkills      = 100      // of a chat
	maxSize        = 10 << 20 // bytes, of a chat's skills in all
	maxFiles       = 1000     // of a skill
	maxPath        = 255      // bytes
	maxDescription = 4096     // characters: the format says 1,024, which published skills pass
)

// Manifest is the file that every skill has.
const Manifest = "SKILL.md"

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,63}$`)

// A Folder is a skill as a client gives it. Name and Description replace those of its front matter.
// It is stored as JSON, so no name here may change.
type Folder struct {
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Files       []File `json:"files"`
}

// A File is one of a skill's. It is stored as JSON, so no name here may change.
type File struct {
	Path       string `json:"path"`
	Content    []byte `json:"content"`
	Executable bool   `json:"executable,omitempty"`
}

// A Skill is what a chat's settings keep of a folder. It is stored as JSON, so no name here may change.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Digest      string `json:"digest"` // of its files
	Size        int    `json:"size"`

	// Files is nil in a skill that was loaded with its chat. They are then stored under Digest.
	Files []File `json:"-"`
	// invalid is what is wrong with its folder.
	invalid error
}

// Of returns the skills of folders, which may be invalid until they have passed [Check].
func Of(folders []Folder) (skills []Skill) {
	for _, f := range folders {
		s := Skill{Name: f.Name, Description: f.Description, Files: slices.Clone(f.Files)}
		s.invalid = s.read()
		skills = append(skills, s)
	}
	return skills
}

// read fills in what follows from the skill's files.
func (s *Skill) read() error {
	for i, f := range s.Files {
		s.Files[i].Path = path.Clean(f.Path)
		s.Size += len(f.Content)
	}
	slices.SortFunc(s.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	encoded, _ := json.Marshal(s.Files) // They are plain data.
	s.Digest = fmt.Sprintf("%x", sha256.Sum256(encoded))
	i := slices.IndexFunc(s.Files, func(f File) bool { return f.Path == Manifest })
	if i < 0 {
		return fmt.Errorf("it has no %s", Manifest)
	}
	text, ok := decode(s.Files[i].Content)
	if !ok {
		return fmt.Errorf("its %s is not text", Manifest)
	}
	front := readFrontMatter(text)
	s.Name = strings.TrimSpace(cmp.Or(s.Name, front.Name))
	s.Description = strings.Join(strings.Fields(cmp.Or(s.Description, front.Description)), " ")
	switch {
	case s.Name == "" || s.Description == "":
		return fmt.Errorf("it needs a name and a description, in the front matter of its %s or beside it", Manifest)
	case !validName.MatchString(s.Name):
		return errors.New("its name must be 1 to 64 letters, digits, '-', '_' or '.', and begin with a letter or a digit")
	case utf8.RuneCountInString(s.Description) > maxDescription:
		return fmt.Errorf("its description is over the limit of %d characters", maxDescription)
	}
	return checkPaths(s.Files)
}

func checkPaths(files []File) error {
	if len(files) > maxFiles {
		return fmt.Errorf("it has %d files, and the limit is %d", len(files), maxFiles)
	}
	seen := make(map[string]bool)
	for _, f := range files { // A directory sorts before what is in it.
		if !fs.ValidPath(f.Path) || f.Path == "." || len(f.Path) > maxPath || strings.ContainsFunc(f.Path, unicode.IsControl) {
			return fmt.Errorf("the path %.80q must lead to a file below its folder, in at most %d bytes", f.Path, maxPath)
		}
		for name := f.Path; name != "."; name = path.Dir(name) {
			if seen[name] {
				return fmt.Errorf("it has %q twice", name)
			}
		}
		seen[f.Path] = true
	}
	return nil
}

// Check reports whether a chat can have these skills.
func Check(skills []Skill) error {
	size := 0
	for i, s := range skills {
		switch size += s.Size; {
		case s.invalid != nil && s.Name == "":
			return fault.BadRequest("Skill %d cannot be used: %v.", i+1, s.invalid)
		case s.invalid != nil:
			return fault.BadRequest("The skill %.80q cannot be used: %v.", s.Name, s.invalid)
		case i == maxSkills:
			return fault.BadRequest("There are %d skills, and the limit is %d.", len(skills), maxSkills)
		case size > maxSize:
			return fault.TooLarge.New("too_large", "The skills are over the limit of %d MiB in all.", maxSize>>20)
		case slices.ContainsFunc(skills[:i], s.sameName):
			return fault.BadRequest("Two skills are named %q.", s.Name)
		}
	}
	return nil
}

func (s Skill) sameName(other Skill) bool { return s.Name == other.Name }

// Over returns a chat's own skills, and then those of its agent's that have other names.
func Over(own, agent []Skill) []Skill {
	all := slices.Clone(own)
	for _, s := range agent {
		if !slices.ContainsFunc(own, s.sameName) {
			all = append(all, s)
		}
	}
	return all
}
