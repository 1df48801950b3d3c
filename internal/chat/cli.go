package chat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/sandbox"
)

// CLIs returns the names of the CLIs, in order of preference.
func (s *Service) CLIs() []string {
	var names []string
	for _, d := range s.cfg.Drivers {
		names = append(names, d.Info().Name)
	}
	return names
}

// KnownCLI returns the CLI that name means, whatever its case and spacing, or "".
func (s *Service) KnownCLI(name string) string {
	if name = strings.ToLower(strings.TrimSpace(name)); s.driver(name) != nil {
		return name
	}
	return ""
}

func (s *Service) driver(name string) driver.Driver {
	if i := slices.Index(s.CLIs(), name); i >= 0 {
		return s.cfg.Drivers[i]
	}
	return nil
}

// chooseCLI is the one rule of every dialect: the sandbox's metadata, else the
// request, else the operator's default, else the first CLI that has a key,
// else the first.
func (s *Service) chooseCLI(ctx context.Context, box *sandbox.Sandbox, requested string) (string, error) {
	var metadata struct {
		CLI string `json:"cli"`
	}
	content, err := box.ReadFile(ctx, driver.MetadataPath, 1<<20)
	if _, unreadable := errors.AsType[*sandbox.Error](err); err != nil && !unreadable {
		return "", err
	}
	if json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &metadata) == nil && s.driver(metadata.CLI) != nil {
		return metadata.CLI, nil
	}
	if name := cmp.Or(requested, s.KnownCLI(s.cfg.DefaultCLI)); name != "" {
		return name, nil
	}
	for _, d := range s.cfg.Drivers {
		if s.cfg.Gateway.CheckKey(d.Info().Provider) == nil {
			return d.Info().Name, nil
		}
	}
	return s.CLIs()[0], nil
}
