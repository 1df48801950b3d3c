// Package roster knows which CLIs a server has, which of them have a model
// key, and which one a new chat gets.
package roster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/overlay"
	"github.com/berth/berth/internal/snapshot"
)

// A Roster is safe for concurrent use.
type Roster struct {
	Drivers  []driver.Driver // in order of preference
	Default  string          // the operator's choice, if any
	Accounts *account.Service
	Gateway  *gateway.Gateway
}

// Names returns those of the CLIs, in order of preference.
func (r Roster) Names() []string {
	var names []string
	for _, d := range r.Drivers {
		names = append(names, d.Info().Name)
	}
	return names
}

// Known returns the CLI that name means, whatever its case and spacing, or "".
func (r Roster) Known(name string) string {
	if name = strings.ToLower(strings.TrimSpace(name)); r.Driver(name) != nil {
		return name
	}
	return ""
}

// Driver returns that of a CLI, or nil.
func (r Roster) Driver(cli string) driver.Driver {
	if i := slices.Index(r.Names(), cli); i >= 0 {
		return r.Drivers[i]
	}
	return nil
}

// Choose is the one rule of every dialect: the CLI that a snapshot's metadata
// names, else the requested one, else the operator's default, else the first
// that has a key, else the first. requested is a known CLI, or "".
func (r Roster) Choose(ctx context.Context, files snapshot.Files, requested string) (string, error) {
	stamped, err := r.stamped(files)
	if err != nil {
		return "", err
	}
	if name := cmp.Or(stamped, requested, r.Known(r.Default)); name != "" {
		return name, nil
	}
	for _, name := range r.Names() {
		if r.CheckKey(ctx, name) == nil {
			return name, nil
		}
	}
	return r.Names()[0], nil
}

// stamped returns the CLI that a snapshot's metadata names. A file that is missing or malformed names none.
func (r Roster) stamped(files snapshot.Files) (string, error) {
	var content []byte
	file, err := files.File(driver.MetadataPath)
	if err == nil {
		content, err = overlay.ReadAll(file, 1<<20)
	}
	if fault.Unavailable.Is(err) {
		return "", err
	}
	var metadata struct {
		CLI string `json:"cli"`
	}
	if json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &metadata) == nil && r.Driver(metadata.CLI) != nil {
		return metadata.CLI, nil
	}
	return "", nil
}

// CheckKey reports why the tenant's chats with a CLI would have no model key.
func (r Roster) CheckKey(ctx context.Context, cli string) error {
	provider := r.Driver(cli).Info().Provider
	if own, err := r.Accounts.ModelKeys(ctx); err != nil || own[provider] != "" {
		return err
	}
	return r.Gateway.CheckKey(provider)
}

// KeyVariable returns the variable that would give a CLI its model key.
func (r Roster) KeyVariable(cli string) string { return r.Driver(cli).Info().Provider.KeyVariable() }
