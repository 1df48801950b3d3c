package berth

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
)

// A Skill is a folder with a SKILL.md, whose instructions the agent reads when a task fits its description.
type Skill struct {
	Name        string `json:"name,omitempty" doc:"By default, the one in the front matter of its SKILL.md."`
	Description string `json:"description,omitempty" doc:"When to use it. By default, the one in the front matter."`
	Content     string `json:"content,omitempty" doc:"The text of its SKILL.md, unless that is one of files."`
	Files       []File `json:"files,omitempty" doc:"Their paths are relative to its folder."`
}

// SkillInfo describes a skill that a chat has.
type SkillInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// MaxSkillsSize is the most bytes that a chat's skills may have in all, those of its agent included.
const MaxSkillsSize = 10 << 20

// notOfASkill matches what lies in a skill's folder by accident, and may hold secrets.
var notOfASkill = regexp.MustCompile(`^(node_modules|__pycache__|\.(git|env(\..*)?|npmrc|netrc|pypirc|DS_Store))$`)

// ReadSkills reads the skill that is a folder, such as os.DirFS("skills/pdf"). If the folder has no SKILL.md, it reads
// each folder in it that has one. It leaves out .git, node_modules, __pycache__, .env*, .npmrc, .netrc and .pypirc.
func ReadSkills(folder fs.FS) ([]Skill, error) {
	if _, err := fs.Stat(folder, "."); err != nil {
		return nil, err
	}
	manifests, _ := fs.Glob(folder, "SKILL.md") // The patterns are valid.
	if len(manifests) == 0 {
		manifests, _ = fs.Glob(folder, "*/SKILL.md")
	}
	if len(manifests) == 0 {
		return nil, errors.New("there is no SKILL.md in it, or in any of its folders")
	}
	skills, room := make([]Skill, len(manifests)), int64(MaxSkillsSize)
	for i, manifest := range manifests {
		own, err := fs.Sub(folder, path.Dir(manifest))
		if err == nil {
			skills[i].Files, err = readSkillFiles(own, &room)
		}
		if err != nil {
			return nil, fmt.Errorf("the skill of %s: %w", manifest, err)
		}
	}
	return skills, nil
}

// readSkillFiles takes the size of the files that it returns from room.
func readSkillFiles(folder fs.FS, room *int64) (files []File, _ error) {
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		switch skip := name != "." && notOfASkill.MatchString(entry.Name()) && entry.Name() != ".env.example"; {
		case skip && entry.IsDir():
			return fs.SkipDir
		case skip, entry.IsDir():
			return nil
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s is a link or a special file, and only regular files are read", name)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if *room -= info.Size(); *room < 0 {
			return fmt.Errorf("the skills are over the limit of %d MiB", MaxSkillsSize>>20)
		}
		file := File{Path: name}
		if info.Mode()&0o100 != 0 {
			file.Mode = 0o755
		}
		file.Content, err = fs.ReadFile(folder, name)
		files = append(files, file)
		return err
	})
	return files, err
}
