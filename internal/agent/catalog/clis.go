// Package catalog lists what a new chat can use: the server's CLIs, and the named agents of tenants and of the operator's file.
package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/storage/fs/overlay"
	"github.com/berth/berth/internal/storage/snapshot"
)

// CLIs is the set of CLIs that a server offers. It knows which have a model key, and which a new chat gets.
type CLIs struct {
	Drivers  []driver.Driver // in order of preference
	Default  string          // the operator's choice, if any
	Accounts *account.Service
	Gateway  *gateway.Gateway
}

// Names returns the CLIs' names, in order of preference.
func (c CLIs) Names() []string {
	var names []string
	for _, d := range c.Drivers {
		names = append(names, d.Info().Name)
	}
	return names
}

// Known returns the CLI that name means, whatever its case and spacing, or "".
func (c CLIs) Known(name string) string {
	if name = strings.ToLower(strings.TrimSpace(name)); c.Has(name) {
		return name
	}
	return ""
}

// Has reports whether the server has a CLI of exactly this name.
func (c CLIs) Has(cli string) bool { return slices.Contains(c.Names(), cli) }

// Driver returns a CLI's driver. For one that the server no longer has, that is a driver which starts nothing.
func (c CLIs) Driver(cli string) driver.Driver {
	if i := slices.Index(c.Names(), cli); i >= 0 {
		return c.Drivers[i]
	}
	return absent(cli)
}

// Choose is the one rule of every dialect: the CLI that a snapshot's metadata names, else the requested one, else that of the
// named provider or the tenant's, else the operator's default, else the first that has a key, else the first. requested is a known CLI, or "".
func (c CLIs) Choose(ctx context.Context, files snapshot.Files, requested, provider string) (string, error) {
	stamped, err := c.stamped(files)
	if name := cmp.Or(stamped, requested); name != "" || err != nil {
		return name, err
	}
	fitting, err := c.ofProvider(ctx, provider)
	if name := cmp.Or(fitting, c.Known(c.Default)); name != "" || err != nil {
		return name, err
	}
	for _, name := range c.Names() {
		if missing, err := c.MissingKey(ctx, name); missing == "" && err == nil {
			return name, nil
		}
	}
	return c.Names()[0], nil
}

// stamped returns the CLI that a snapshot's metadata names. A file that is missing or malformed names none.
func (c CLIs) stamped(files snapshot.Files) (string, error) {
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
	if json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &metadata) == nil && c.Has(metadata.CLI) {
		return metadata.CLI, nil
	}
	return "", nil
}

// Check refuses a name that is neither blank nor that of a CLI.
func (c CLIs) Check(name string) error {
	if strings.TrimSpace(name) != "" && c.Known(name) == "" {
		return fault.Invalid.New("unknown_cli", "There is no CLI %.40q. Choose one of: %s.", name, strings.Join(c.Names(), ", "))
	}
	return nil
}
