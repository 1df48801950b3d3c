// Package launcher is how a command in a sandbox's PATH runs one of the server's programs, which may have to be installed first.
package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/sandbox"
)

// Command is the argument that makes the berth binary call [Main].
const Command = "__launch"

// A Report is a line of the gateway's reply at [sandbox.InstallPath]. The reply ends when the install does.
type Report struct {
	Text   string
	Failed bool
}

// Script returns an executable file that runs the program called name, whose path is given. Its interpreter is the
// guest, since a shell would drop some variables.
func Script(name, path string) string {
	return fmt.Sprintf("#!%s %s\n%s\n%s\n", sandbox.GuestPath, Command, name, path)
}

// Main turns into the program of the [Script] at args[0], with the rest as its arguments. It returns only on failure.
func Main(args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%s is only for berth's own use, inside a sandbox", Command)
	}
	script, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	lines := strings.Split(string(script), "\n")
	if len(lines) < 3 {
		return fmt.Errorf("%s names no program", args[0])
	}
	name, path := lines[1], lines[2]
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := install(name); err != nil {
			return err
		}
	}
	return &fs.PathError{Op: "exec", Path: path, Err: syscall.Exec(path, append([]string{path}, args[1:]...), os.Environ())}
}

// install has the server install a program, and prints its progress.
func install(name string) error {
	client := &http.Client{Transport: new(http.Transport)} // with no proxy
	reply, err := client.Post(sandbox.GatewayURL+sandbox.InstallPath+"?name="+url.QueryEscape(name), "", nil)
	if err != nil {
		return fmt.Errorf("install %s: %w", name, err)
	}
	defer reply.Body.Close()
	for reports := json.NewDecoder(reply.Body); reports.More(); {
		var report Report
		if err := reports.Decode(&report); err != nil {
			return fmt.Errorf("install %s: %w", name, err)
		}
		if report.Failed {
			return errors.New(report.Text)
		}
		fmt.Fprintln(os.Stderr, "berth:", report.Text)
	}
	return nil
}
