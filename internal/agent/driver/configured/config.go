// Package configured makes a driver for any ACP agent from an operator's description of it.
package configured

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// A Config is a [clis.NAME] table of berth.toml. Command and the values of Env and Files may have placeholders. A path may begin with "~/".
type Config struct {
	Title      string            `toml:"title"`
	Package    string            `toml:"package"` // "name@version" on npm; with none, the command is the snapshot's
	Command    []string          `toml:"command"`
	Executable string            `toml:"executable"` // below node_modules, for a package whose own program needs an install script
	API        string            `toml:"api"`
	Model      string            `toml:"model"` // if neither the chat nor its provider names one
	Env        map[string]string `toml:"env"`
	Files      map[string]string `toml:"files"` // by path; written before each start

	StartDir   string `toml:"start_dir"`   // where its process starts, if not where the agent works
	Mode       string `toml:"mode"`        // the one in which it asks before each command and edit
	AuthMethod string `toml:"auth_method"` // the one to use, if it demands authentication

	InstructionsFile string           `toml:"instructions_file"` // its own per-user file
	SessionFiles     []string         `toml:"session_files"`     // glob patterns, which may have {session}
	Lacks            []driver.Feature `toml:"lacks"`
}

var (
	cliName     = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}$`)
	packageSpec = regexp.MustCompile(`^((?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)@(\d+\.\d+\.\d+[\w.+-]*)$`)
	// sessionPattern matches what is safe in a shell command.
	sessionPattern = regexp.MustCompile(`^[\w./*?-]+$`)
)

// New checks a description, and returns its driver. An error begins with the key that is at fault.
func New(name string, c Config) (Driver, error) {
	if !cliName.MatchString(name) {
		return Driver{}, fmt.Errorf("the name %.50q must be a lower-case letter and up to 39 more letters, digits, - and _", name)
	}
	if err := c.check(); err != nil {
		return Driver{}, err
	}
	info := driver.Info{
		Name: name, Title: cmp.Or(c.Title, name), API: model.APIByID(c.API), Bin: c.Command[0], Executable: c.Executable,
		InstructionsFile: inHome(c.InstructionsFile), SessionFiles: c.sessionFiles,
	}
	if c.Package != "" {
		spec := packageSpec.FindStringSubmatch(c.Package)
		info.Package, info.Version = spec[1], spec[2]
	}
	for _, f := range driver.Features { // ACP has no way to steer, or to ask for a compaction.
		if slices.Contains(c.Lacks, f) || f == driver.Steering || f == driver.Compaction {
			info.Lacks = append(info.Lacks, f)
		}
	}
	return Driver{config: c, info: info}, nil
}

func (c Config) check() error {
	switch {
	case len(c.Command) == 0 || c.Command[0] == "":
		return errors.New(`command is required, such as ["qwen", "--acp"]`)
	case c.Package != "" && !packageSpec.MatchString(c.Package):
		return fmt.Errorf("package %.100q must be an npm package and its exact version, as name@1.2.3", c.Package)
	case c.Package != "" && strings.Contains(c.Command[0], "/"):
		return fmt.Errorf("command must begin with one of the package's programs, and %.100q is a path", c.Command[0])
	case c.Executable != "" && (c.Package == "" || !fs.ValidPath(c.Executable)):
		return fmt.Errorf("executable %.200q must be a path below the node_modules of a package", c.Executable)
	case model.APIByID(c.API) == nil:
		return fmt.Errorf(`api must be "openai", "anthropic" or "google", not %.40q`, c.API)
	case c.StartDir != "" && !path.IsAbs(inHome(c.StartDir)):
		return fmt.Errorf(`start_dir %.200q must begin with "/" or "~/"`, c.StartDir)
	case c.InstructionsFile != "" && !path.IsAbs(inHome(c.InstructionsFile)):
		return fmt.Errorf(`instructions_file %.200q must begin with "/" or "~/"`, c.InstructionsFile)
	}
	if err := sandbox.CheckEnv(c.Env); err != nil {
		return fmt.Errorf("env: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if !path.IsAbs(inHome(name)) {
			return fmt.Errorf(`files: the path %.200q must begin with "/" or "~/"`, name)
		}
	}
	for _, pattern := range c.sessionFiles("id") {
		if !sessionPattern.MatchString(pattern) || !strings.HasPrefix(path.Clean(pattern), sandbox.Home+"/") {
			return fmt.Errorf(`session_files: %.200q must begin with "~/", and have only letters, digits, {session} and any of "_-./*?"`, pattern)
		}
	}
	for _, f := range c.Lacks {
		if !slices.Contains(driver.Features, f) {
			return fmt.Errorf("lacks: %.40q is not one of %q", f, driver.Features)
		}
	}
	return nil
}

// uses reports whether a placeholder is anywhere.
func (c Config) uses(placeholder string) bool {
	texts := slices.Concat(c.Command, slices.Collect(maps.Values(c.Env)), slices.Collect(maps.Values(c.Files)))
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, placeholder) })
}

func (c Config) sessionFiles(id string) (patterns []string) {
	for _, pattern := range c.SessionFiles {
		patterns = append(patterns, strings.ReplaceAll(inHome(pattern), "{session}", id))
	}
	return patterns
}

// inHome resolves a path that begins with "~/".
func inHome(name string) string {
	if below, ok := strings.CutPrefix(name, "~/"); ok {
		return path.Join(sandbox.Home, below)
	}
	return name
}
