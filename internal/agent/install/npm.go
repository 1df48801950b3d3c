package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/tail"
)

var npmFlags = []string{
	"--ignore-scripts",                  // keeps the packages' code from running on the host
	"--include=optional", "--bin-links", // whatever the user's settings say
	"--install-links", // copies a package that is a directory of the host's
	"--no-save", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error",
	"--fetch-retry-mintimeout=1000", "--fetch-retry-maxtimeout=3000", // Otherwise it takes 70 s to find that it is offline.
}

// npmCode finds the code, such as ENOTFOUND, in the output of an npm that has failed.
var npmCode = regexp.MustCompile(`(?m)^npm (?:error|ERR!) code (\w+)`)

// npmInstall installs cli's package in the new directory dir. It uses the machine's own npm, and so its registry and certificates.
func npmInstall(ctx context.Context, dir string, cli driver.Info) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	spec := strings.TrimSuffix(cli.Package+"@"+cli.Version, "@")
	cmd := exec.CommandContext(ctx, "npm", append(append([]string{"install", "--prefix", dir}, npmFlags...), "--", spec)...)
	output := tail.New(8 << 10)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = time.Second
	runtime.LockOSThread() // Pdeathsig fires when the starting thread ends.
	defer runtime.UnlockOSThread()
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return failure{reason: "the server has no npm in its PATH"}
	case err != nil:
		f := failure{reason: "npm failed", details: fmt.Sprintf("%v\n%s", err, output.Take())}
		if code := npmCode.FindStringSubmatch(f.details); code != nil {
			f.reason += " with " + code[1]
		}
		return f
	}
	if !exists(programIn(dir, cli)) {
		return failure{reason: whyMissing(dir, cli)}
	}
	return os.RemoveAll(filepath.Join(dir, "node_modules/.package-lock.json")) // It has the registry's URL, and perhaps its password.
}

// whyMissing explains an install that lacks cli's program.
func whyMissing(dir string, cli driver.Info) string {
	if cli.Executable != "" { // It may be in an optional package, which npm silently skips if it cannot fetch it.
		return "npm did not fetch " + cli.Executable
	}
	commands, _ := filepath.Glob(filepath.Join(dir, "node_modules/.bin/*")) // With none, the sentence ends early.
	reason := fmt.Sprintf("its package has no command %q", commandOf(cli))
	for i, command := range commands {
		commands[i] = filepath.Base(command)
	}
	if len(commands) > 0 {
		reason += ", but has " + strings.Join(commands, ", ")
	}
	return reason
}
