package sandbox

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/workspace"
)

// Linux takes strings of up to 128 KiB, and by default 2 MiB of them in all.
const (
	maxString  = 128<<10 - 1
	maxStrings = 512 << 10 // for arguments, and again for variables
)

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Check returns a client-facing error if the command could never be started.
func (c Command) Check() error {
	if len(c.Args) == 0 || strings.TrimSpace(c.Args[0]) == "" {
		return fault.BadRequest("The command is blank.")
	}
	total := 0
	for i, arg := range c.Args {
		if total += len(arg) + 8; len(arg) > maxString || total > maxStrings {
			return fault.BadRequest("Argument %d is over the limit of 128 KiB each and 512 KiB in all.", i)
		}
		if strings.ContainsRune(arg, 0) {
			return fault.BadRequest("Argument %d has a NUL character.", i)
		}
	}
	return CheckEnv(c.Env)
}

// CheckEnv returns a client-facing error if the variables could never be set.
func CheckEnv(env map[string]string) error {
	total := 0
	for name, value := range env {
		size := len(name) + 1 + len(value)
		switch total += size + 8; {
		case !envName.MatchString(name):
			return fault.BadRequest("%.80q is not a name for an environment variable.", name)
		case size > maxString || total > maxStrings:
			return fault.BadRequest("The variable %.80s is over the limit of 128 KiB each and 512 KiB in all.", name)
		case strings.ContainsRune(value, 0):
			return fault.BadRequest("The variable %s has a NUL character.", name)
		}
	}
	return nil
}

// CheckDir returns a client-facing error unless dir is the workspace, or could be a directory in it.
func CheckDir(dir string) error {
	if below := workspace.Below(dir); below != "" && !strings.HasPrefix(below, Workspace+"/") || len(dir) > 1000 || strings.ContainsFunc(dir, unicode.IsControl) {
		return fault.BadRequest("cwd %.200q is not a directory in %s, with at most 1000 bytes and no control character.", dir, Workspace)
	}
	return nil
}
