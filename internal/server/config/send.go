package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/berth/berth"
)

// SHA256 returns the hash of the file as it is now on disk, or "" if it cannot be read.
func (f *File) SHA256() string {
	text, err := os.ReadFile(f.Path)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// ReadAgent reads one agent as JSON, and returns it as a file that has only that. Its paths are relative to path.
func ReadAgent(r io.Reader, path, name string) (*File, error) {
	raw, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	text, err := decodeText(path, raw)
	if err != nil {
		return nil, err
	}
	var spec berth.AgentSpec
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.DisallowUnknownFields()
	switch err = dec.Decode(&spec); {
	case !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		err = errors.New(`an agent is a JSON object, such as {"cli": "codex"}`)
	case err == nil && len(bytes.TrimSpace(text[dec.InputOffset():])) > 0:
		err = errors.New("there is more text after the agent")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "json: "))
	}
	return &File{Path: path, Agents: map[string]berth.AgentSpec{name: spec}}, nil
}

// Portable returns one of the file's agents with what it takes from this machine written into it, so that another can use it.
func (h *Host) Portable(name string) (berth.AgentSpec, error) {
	build, err := h.File.Build(name)
	if err != nil {
		return berth.AgentSpec{}, err
	}
	spec := h.File.Agents[name]
	chat, err := AgentChat(spec, h)
	if err != nil {
		return spec, fmt.Errorf("%s: agents.%s: %w", h.File.Path, name, err)
	}
	spec.Base, spec.Files, spec.Tools.MCP = build.Base, nil, maps.Clone(spec.Tools.MCP)
	for _, step := range build.Steps {
		for _, file := range step.Files {
			spec.Files = append(spec.Files, inline(file))
		}
	}
	spec.Skills = nil
	for _, skill := range chat.Skills {
		entry := berth.AgentSkill{Name: skill.Name, Description: skill.Description, Content: skill.Content}
		for _, file := range skill.Files {
			entry.Files = append(entry.Files, inline(file))
		}
		spec.Skills = append(spec.Skills, entry)
	}
	for _, server := range chat.Tools.MCP {
		entry := spec.Tools.MCP[server.Name]
		entry.Headers, entry.TokenEnv = server.Headers, ""
		spec.Tools.MCP[server.Name] = entry
	}
	return spec, nil
}

// inline writes a small text as it is, so that it can be read in the agent's definition.
func inline(file berth.File) berth.AgentFile {
	entry := berth.AgentFile{Path: file.Path, Executable: file.Mode&0o100 != 0}
	if text := string(file.Content); len(text) <= 16<<10 && strings.ToValidUTF8(text, "") == text && !strings.Contains(text, "\x00") {
		entry.Content = &text
	} else {
		entry.Binary = new(base64.StdEncoding.EncodeToString(file.Content))
	}
	return entry
}
