package chat

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/media"
	"github.com/berth/berth/internal/sandbox"
)

// MaxUpload is the most bytes of one file that a client sends.
const MaxUpload = 1 << 30

// UploadPath returns the place for a file of any name. Only its last element counts.
func UploadPath(name string) (string, error) {
	base := name[strings.LastIndexAny(name, `/\`)+1:]
	if base == "" || base == "." || base == ".." || len(base) > 255 || strings.ContainsRune(base, 0) {
		return "", fault.BadRequest("%.80q is not a file's name, of up to 255 bytes.", name)
	}
	return "uploads/" + base, nil
}

// Upload streams a file into a sandbox, and returns its size and media type.
func Upload(ctx context.Context, box *sandbox.Sandbox, path string, content io.Reader) (size int64, mediaType string, err error) {
	seen := new(head)
	err = box.WriteFile(ctx, path, io.TeeReader(http.MaxBytesReader(nil, io.NopCloser(content), MaxUpload), seen), 0)
	return seen.size, media.Type(path, seen.bytes), err
}

// head counts what is written to it, and keeps enough to tell its type.
type head struct {
	bytes []byte
	size  int64
}

func (h *head) Write(p []byte) (int, error) {
	h.bytes, h.size = append(h.bytes, p[:min(len(p), media.SniffSize-len(h.bytes))]...), h.size+int64(len(p))
	return len(p), nil
}
