package chat

import (
	"path"
	"testing"

	"github.com/berth/berth/internal/base/fault"
)

// FuzzAttachment checks that a file of any name goes among the uploads, and that a data URL holds no more than its own length.
func FuzzAttachment(f *testing.F) {
	f.Add("../a", "", ";base64,aGk=")
	f.Add(`C:\Users\a.txt`, "text/plain", ",h%69")
	f.Add("", "image/png", "")
	f.Add("..", "", ",%")
	f.Fuzz(func(t *testing.T, name, mediaType, data string) {
		place, err := Attachment{Name: name, MediaType: mediaType}.destination()
		if err == nil && path.Dir(path.Clean(place)) != "uploads" || err != nil && !fault.Invalid.Is(err) {
			t.Errorf("%q goes to %q, %v", name, place, err)
		}
		if content, _ := decodeDataURL(data); len(content) > len(data) {
			t.Errorf("%q has %d bytes", data, len(content))
		}
	})
}
