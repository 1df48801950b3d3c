package guest

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// resolve follows the links in a path, as far as it exists.
func resolve(name string) wire.Reply {
	target, err := securejoin.SecureJoinVFS("/", name, sharedLinks{})
	reply := wire.Failure(err)
	reply.Path = target
	return reply
}

// sharedLinks refuses the links of /proc, which lead elsewhere for the guest than for other processes.
type sharedLinks struct{}

func (sharedLinks) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(name) }

func (sharedLinks) Readlink(name string) (string, error) {
	if strings.HasPrefix(path.Clean(name), "/proc/") {
		return "", &fs.PathError{Op: "resolve", Path: name, Err: syscall.ELOOP}
	}
	return os.Readlink(name)
}
