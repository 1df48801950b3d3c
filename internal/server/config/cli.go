package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/configured"
)

// A CLI is a [clis.NAME] table: another ACP agent, or another version of a built-in CLI.
type CLI struct {
	configured.Config
	Version string `toml:"version"`
}

// A Pinned is a built-in CLI at a version that the operator has chosen.
type Pinned struct {
	driver.Driver
	version string
}

// Info implements [driver.Driver].
func (p Pinned) Info() driver.Info {
	info := p.Driver.Info()
	info.Version = p.version
	return info
}

// Warning says what the operator risks.
func (p Pinned) Warning() string {
	tested := p.Driver.Info()
	return fmt.Sprintf("%s is pinned to %s, which is untested: berth is made for %s. Try it with: berth doctor --cli %[1]s", tested.Name, p.version, tested.Version)
}

var exactVersion = regexp.MustCompile(`^\d+\.\d+\.\d+[\w.+-]{0,100}$`)

// Drivers returns the built-in drivers, with the file's versions, and then the file's own by name.
func (f *File) Drivers(builtIn []driver.Driver) (drivers []driver.Driver, problems error) {
	drivers = slices.Clone(builtIn)
	for _, name := range slices.Sorted(maps.Keys(f.CLIs)) {
		var d driver.Driver
		var err error
		if i := slices.IndexFunc(builtIn, func(d driver.Driver) bool { return d.Info().Name == name }); i >= 0 {
			drivers[i], err = f.CLIs[name].pin(builtIn[i])
		} else if d, err = f.CLIs[name].configure(name, builtIn); err == nil {
			drivers = append(drivers, d)
		}
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s: clis.%s: %w", f.Path, keyPart(name), err))
		}
	}
	return drivers, problems
}

func (c CLI) pin(d driver.Driver) (driver.Driver, error) {
	switch {
	case !c.hasOnlyVersion():
		return d, errors.New("this CLI is built in, so its table takes only version. To run it in another way, give the table another name")
	case c.Version == "" || c.Version == d.Info().Version:
		return d, nil
	case !exactVersion.MatchString(c.Version):
		return d, fmt.Errorf("version must be an exact one, such as %q, not %.40q", d.Info().Version, c.Version)
	}
	return Pinned{d, c.Version}, nil
}

func (c CLI) configure(name string, builtIn []driver.Driver) (driver.Driver, error) {
	switch {
	case c.Version == "":
	case c.hasOnlyVersion():
		var names []string
		for _, d := range builtIn {
			names = append(names, d.Info().Name)
		}
		return nil, fmt.Errorf("version alone pins a built-in CLI, and those are %s", strings.Join(names, ", "))
	case c.Package == "" || strings.LastIndex(c.Package, "@") > 0:
		return nil, errors.New("version is for a package whose name has none")
	default:
		c.Package += "@" + c.Version
	}
	return configured.New(name, c.Config)
}

func (c CLI) hasOnlyVersion() bool { return reflect.ValueOf(c.Config).IsZero() }
