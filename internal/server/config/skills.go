package config

import (
	"errors"
	"fmt"
	"os"

	"github.com/berth/berth"
)

// chatSkills returns an agent's skills, with their files read. host may be nil.
func chatSkills(entries []berth.AgentSkill, host *Host) (all []berth.Skill, _ error) {
	for i, entry := range entries {
		skills, err := readSkills(entry, host)
		if err != nil {
			return nil, fmt.Errorf("skills, entry %d: %w", i+1, err)
		}
		all = append(all, skills...)
	}
	return all, nil
}

func readSkills(entry berth.AgentSkill, host *Host) ([]berth.Skill, error) {
	switch {
	case entry.Source == "":
		r := fileReader{host: host, room: maxFiles}
		for _, file := range entry.Files {
			if err := r.add(file); err != nil {
				return nil, err
			}
		}
		return []berth.Skill{{Name: entry.Name, Description: entry.Description, Content: entry.Content, Files: r.files}}, nil
	case entry.Name+entry.Description+entry.Content != "" || entry.Files != nil:
		return nil, errors.New("with source it can have no other key")
	case host == nil:
		return nil, adminOnly("skills.source", "Give content and files.")
	}
	skills, err := berth.ReadSkills(os.DirFS(host.File.Resolve(entry.Source)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", entry.Source, err)
	}
	return skills, nil
}
