package snapshot

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/storage/db"
)

// ToolsPrefix begins the id of the layer with which berth adds its tools to a base. Only an image's files lie below it.
const ToolsPrefix = "tools_"

// SetServerLayer names a layer that every snapshot is seen with, and that none stores. It lies just above the
// tools, so whatever a build or a sandbox has written wins over it. It must be called before the store is shared.
func (s *Store) SetServerLayer(dir string) { s.serverLayer = dir }

// withServerLayer adds the server's layer to dirs, which are those of the lowest of layers.
func (s *Store) withServerLayer(layers []db.Layer, dirs []string) []string {
	if s.serverLayer == "" {
		return dirs
	}
	tools := slices.IndexFunc(layers[:len(dirs)], func(l db.Layer) bool { return strings.HasPrefix(l.ID, ToolsPrefix) })
	return slices.Insert(dirs, tools+1, s.serverLayer)
}
