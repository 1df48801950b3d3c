package chat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/overlay"
	"github.com/berth/berth/internal/store"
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

// readMetadata returns the metadata file of a snapshot, or nil if none can be read.
func (s *Service) readMetadata(snap store.Snapshot) ([]byte, error) {
	files, err := s.cfg.Snapshots.Files(snap)
	if err != nil {
		return nil, err
	}
	var content []byte
	file, err := files.File(driver.MetadataPath)
	if err == nil {
		content, err = overlay.ReadAll(file, 1<<20)
	}
	if fault.Unavailable.Is(err) {
		return nil, err
	}
	return content, nil // One that is missing or cannot be read names no CLI.
}

// chooseCLI is the one rule of every dialect: the sandbox's metadata, else the
// request, else the operator's default, else the first CLI that has a key,
// else the first.
func (s *Service) chooseCLI(ctx context.Context, metadata []byte, requested string) string {
	var stamped struct {
		CLI string `json:"cli"`
	}
	if json.Unmarshal(bytes.TrimPrefix(metadata, []byte("\ufeff")), &stamped) == nil && s.driver(stamped.CLI) != nil {
		return stamped.CLI
	}
	if name := cmp.Or(requested, s.KnownCLI(s.cfg.DefaultCLI)); name != "" {
		return name
	}
	for _, d := range s.cfg.Drivers {
		if s.CheckKey(ctx, d.Info().Name) == nil {
			return d.Info().Name
		}
	}
	return s.CLIs()[0]
}

// CheckKey reports why the tenant's chats with a CLI would have no model key.
func (s *Service) CheckKey(ctx context.Context, cli string) error {
	provider := s.driver(cli).Info().Provider
	if own, err := s.cfg.Accounts.ModelKeys(ctx); err != nil || own[provider] != "" {
		return err
	}
	return s.cfg.Gateway.CheckKey(provider)
}

// KeyVariable returns the variable that would give a CLI its model key.
func (s *Service) KeyVariable(cli string) string { return s.driver(cli).Info().Provider.KeyVariable() }
