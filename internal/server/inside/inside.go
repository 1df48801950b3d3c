// Package inside dispatches the hidden commands that set up a sandbox or run in one. Every package that it
// imports is initialised in each sandbox, so it must import little.
package inside

import (
	"fmt"
	"os"
)

// Main runs the command that the process's arguments name, and exits. If they name none, it returns.
func Main() {
	found, err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "berth:", err)
		os.Exit(1)
	}
	if found {
		os.Exit(0)
	}
}
