package media

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/gif"
	_ "image/jpeg" // for image.DecodeConfig
	"image/png"
	"net/http"
	"slices"
)

const (
	// MaxImageSide is Anthropic's limit, in pixels.
	MaxImageSide = 8000
	maxGIFPixels = 16 << 20 // Converting takes a byte for each pixel.
)

// heifBrands are the major brands of HEIF files, whose first box is "ftyp".
var heifBrands = map[string]string{"heic": "image/heic", "heix": "image/heic", "hevc": "image/heic", "hevx": "image/heic", "mif1": "image/heif", "msf1": "image/heif"}

// ImageType returns the media type of an image by how it begins, or "" if it is not one.
func ImageType(content []byte) string {
	if len(content) >= 12 && string(content[4:8]) == "ftyp" {
		if bytes.Contains(content[:min(len(content), 64)], []byte("avif")) { // which may have HEIF's brand too
			return "image/avif"
		}
		return heifBrands[string(content[8:12])]
	}
	// Any text that begins with "BM" would pass for a bitmap.
	if mediaType := http.DetectContentType(content); slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return mediaType
	}
	return ""
}

// ForModel returns an image in one of the types that a model accepts, or says why it cannot. A provider refuses the whole
// request over one unreadable image. The image is untrusted and this runs in the server, so only a GIF is ever decoded.
func ForModel(content []byte, types []string) (_ []byte, mediaType string, _ error) {
	mediaType = ImageType(content)
	size, _, err := image.DecodeConfig(bytes.NewReader(content))
	switch {
	case err != nil && !errors.Is(err, image.ErrFormat),
		mediaType == "image/png" && !bytes.Contains(content, []byte("IEND")),
		mediaType == "image/jpeg" && !bytes.Contains(content, []byte("\xff\xd9")):
		return nil, "", errors.New("it is broken or cut short")
	case max(size.Width, size.Height) > MaxImageSide:
		return nil, "", fmt.Errorf("a side of it has over %d pixels", MaxImageSide)
	case slices.Contains(types, mediaType):
		return content, mediaType, nil
	case mediaType != "image/gif" || size.Width*size.Height > maxGIFPixels:
		return nil, "", fmt.Errorf("this model does not take %s", mediaType)
	}
	firstFrame, err := gif.Decode(bytes.NewReader(content))
	if err != nil {
		return nil, "", errors.New("it is broken or cut short")
	}
	var converted bytes.Buffer
	err = png.Encode(&converted, firstFrame)
	return converted.Bytes(), "image/png", err
}
