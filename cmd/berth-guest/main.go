// Command berth-guest is the part of berth that runs in sandboxes. scripts/build.sh embeds it in berth.
package main

import (
	"fmt"
	"os"

	"github.com/berth/berth/internal/server/inside"
)

func main() {
	inside.Main()
	fmt.Fprintln(os.Stderr, "berth: this is only the part of berth that runs in sandboxes")
	os.Exit(2)
}
