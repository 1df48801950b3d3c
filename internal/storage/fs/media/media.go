// Package media detects a file's media type, and prepares images for a model.
package media

import (
	"cmp"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/berth/berth/internal/storage/fs/overlay"
)

// SniffSize is how much of a file's start can bear on its type.
const SniffSize = 512

// byExtension has the types that package mime lacks without the host's tables, or gets wrong with them.
var byExtension = map[string]string{
	".md":   "text/markdown; charset=utf-8",
	".json": "application/json; charset=utf-8",
	".tsv":  "text/tab-separated-values; charset=utf-8",
	".ts":   "text/plain; charset=utf-8",
}

// Type returns a file's media type from its extension, or else from its first bytes.
func Type(name string, start []byte) string {
	extension := strings.ToLower(path.Ext(name))
	if known := cmp.Or(byExtension[extension], mime.TypeByExtension(extension)); known != "" {
		return known
	}
	return http.DetectContentType(start)
}

// TypeOfFile is [Type] for a file of a snapshot.
func TypeOfFile(name string, file overlay.Node) (string, error) {
	start, err := overlay.ReadAll(file, SniffSize)
	return Type(name, start), err
}
