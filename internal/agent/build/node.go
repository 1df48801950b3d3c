package build

import (
	"context"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/snapshot"
)

const (
	minNode = 20 // the oldest major version that Gemini CLI supports
	nodeDir = "/opt/berth/node"
)

// Node is the host's Node.js.
type Node struct{ Path, Version string }

// FindNode returns the Node.js that is in PATH. It fails if that is too old, or npm is missing.
func FindNode(ctx context.Context) (Node, error) {
	var node Node
	remedy := fmt.Sprintf("Install Node.js %d or later, with npm", minNode)
	if _, err := exec.LookPath("npm"); err != nil {
		return node, fmt.Errorf("npm is not in PATH. %s", remedy)
	}
	// What is in PATH may be a version manager's shim, so ask Node itself.
	cmd := exec.CommandContext(ctx, "node", "-p", "JSON.stringify({path: process.execPath, version: process.versions.node})")
	cmd.Dir = "/" // A shim would let the working directory's files choose the program.
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &node)
	}
	if err != nil {
		return node, fmt.Errorf("run node: %w. %s", err, remedy)
	}
	major, _, _ := strings.Cut(node.Version, ".")
	if n, _ := strconv.Atoi(major); n < minNode {
		return node, fmt.Errorf("%s is version %s. %s", node.Path, node.Version, remedy)
	}
	return node, nil
}

// toolsLayer returns the layer that gives a base the host's Node.js.
func toolsLayer(ctx context.Context, writer *snapshot.Writer, forImage bool) (db.Layer, error) {
	node, err := FindNode(ctx)
	if err != nil {
		return db.Layer{}, err
	}
	return writer.WriteLayer(snapshot.ToolsPrefix+hash(baseRevision, layer.HostFormat(), node, forImage), func(w *layer.Writer) error {
		node.write(w, forImage)
		return nil
	})
}

// write puts this Node in a sandbox's PATH, and copies it unless the host's /usr provides it. A Node that links
// to libnode, such as Debian's, depends on files all over /usr, and so is not copied into an image.
func (n Node) write(w *layer.Writer, forImage bool) {
	hostBin := filepath.Dir(n.Path)
	program, prefix := n.Path, filepath.Dir(hostBin)
	isLibnode := func(name string) bool { return strings.HasPrefix(name, "libnode.") }
	if forImage && prefix == "/usr" && slices.ContainsFunc(libraries(n.Path), isLibnode) {
		return
	}
	if forImage || !strings.HasPrefix(n.Path, "/usr/") {
		program = nodeDir + "/bin/node"
		w.Copy(program, n.Path)
		w.Copy(nodeDir+"/lib/node_modules/npm", filepath.Join(prefix, "lib/node_modules/npm"))
		if prefix != "/usr" { // /usr/lib would also supply the host's libc.
			copyLibraries(w, n.Path, filepath.Join(prefix, "lib"), make(map[string]bool))
		}
		for _, name := range []string{"npm", "npx"} {
			w.Symlink(nodeDir+"/bin/"+name, "../lib/node_modules/npm/bin/"+name+"-cli.js")
		}
	}
	w.Symlink(driver.BinDir+"/node", program)
	for _, name := range []string{"npm", "npx"} {
		if _, err := os.Stat(filepath.Join(hostBin, name)); err == nil {
			w.Symlink(path.Join(driver.BinDir, name), path.Join(path.Dir(program), name))
		}
	}
}

// copyLibraries copies what program needs from libDir, as a Node from conda does.
func copyLibraries(w *layer.Writer, program, libDir string, copied map[string]bool) {
	for _, name := range libraries(program) {
		if library, err := filepath.EvalSymlinks(filepath.Join(libDir, name)); err == nil && !copied[name] {
			copied[name] = true
			w.Copy(nodeDir+"/lib/"+name, library)
			copyLibraries(w, library, libDir, copied)
		}
	}
}

// libraries names the shared libraries that program needs, if it can be read.
func libraries(program string) []string {
	f, err := elf.Open(program)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.ImportedLibraries()
	return names
}
