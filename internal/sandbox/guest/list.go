package guest

import (
	"bufio"
	"encoding/json"
	"io/fs"
	"os"
	"syscall"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// listDir sends a directory's entries, sorted by name.
func listDir(conn *wire.Conn, path string) error {
	if _, err := os.Stat(path); err != nil { // A path below a file, or a loop of links, is missing too.
		return &fs.PathError{Op: "list", Path: path, Err: syscall.ENOENT}
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(conn.Writer(wire.Data), 64<<10)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil { // It has just been deleted.
			continue
		}
		e := wire.Entry{Name: entry.Name(), Mode: info.Mode(), Size: info.Size()}
		if e.Mode.Type() == fs.ModeSymlink {
			e.Target, _ = os.Readlink(path + "/" + e.Name)
		}
		if err := json.NewEncoder(out).Encode(e); err != nil {
			return err
		}
	}
	return out.Flush()
}
