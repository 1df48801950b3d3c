package inside

import (
	"fmt"

	"github.com/berth/berth/internal/agent/tools/mcpserver"
	"github.com/berth/berth/internal/sandbox/guest"
	"github.com/berth/berth/internal/sandbox/guest/launcher"
	"github.com/berth/berth/internal/sandbox/guest/sudo"
	"github.com/berth/berth/internal/sandbox/runtime/namespaces"
	"github.com/berth/berth/internal/sandbox/runtime/oci"
	"github.com/berth/berth/internal/sandbox/runtime/rootfs"
)

func run(args []string) (found bool, err error) {
	if len(args) == 0 {
		return false, nil
	}
	switch args[0] {
	case rootfs.HoldCommand:
		return true, rootfs.Hold()
	case namespaces.SetupCommand:
		return true, namespaces.Setup()
	case oci.LaunchCommand:
		return true, oci.Launch(args[1:])
	case oci.GuestCommand:
		return true, oci.Guest(args[1:])
	case guest.Command:
		return true, guest.Main()
	case sudo.SudoCommand:
		return true, named("sudo", sudo.Sudo(args[1:]))
	case sudo.SuCommand:
		return true, named("su", sudo.Su(args[1:]))
	case launcher.Command:
		return true, launcher.Main(args[1:])
	case mcpserver.Command:
		return true, mcpserver.Main(args[1:])
	}
	return false, nil
}

func named(program string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", program, err)
	}
	return nil
}
