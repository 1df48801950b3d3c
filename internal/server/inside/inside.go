// Package inside has the commands with which berth sets up a sandbox, and serves in one. All that it imports
// is started with each sandbox, so it must import little.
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
