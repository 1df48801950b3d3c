package chat

import (
	"strings"

	"github.com/berth/berth/internal/fault"
)

// MaxUpload is the most bytes of one file that a client sends, and of all those of one message.
const MaxUpload = 1 << 30

// UploadPath returns the place for a file of any name. Only its last element counts,
// on Unix or Windows. A backslash at its end parts nothing, and so is kept.
func UploadPath(name string) (string, error) {
	base := name[strings.LastIndexAny(strings.TrimRight(name, `\`), `/\`)+1:]
	if base == "" || base == "." || base == ".." || len(base) > 255 || strings.ContainsRune(base, 0) {
		return "", fault.BadRequest("%.80q is not a file's name, of up to 255 bytes.", name)
	}
	return "uploads/" + base, nil
}
