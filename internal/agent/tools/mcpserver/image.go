package mcpserver

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // for image.Decode
	_ "image/jpeg"
	"image/png"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	_ "golang.org/x/image/webp" // for image.Decode

	"github.com/berth/berth/internal/storage/fs/media"
)

// maxSide limits an image's width and height, and so the memory needed to decode it.
const maxSide = media.MaxImageSide

// readImage returns an image in one of the given types, whatever type the app called it. It
// decodes all of it, since a broken image would stay in the conversation, and fail every later turn too.
func readImage(data []byte, types []string) (*mcp.ImageContent, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case errors.Is(err, image.ErrFormat):
		return nil, errors.New("it is not a PNG, JPEG, GIF or WebP")
	case err == nil && (max(config.Width, config.Height) > maxSide || min(config.Width, config.Height) == 0):
		return nil, fmt.Errorf("it is %d by %d pixels, and a side must have 1 to %d", config.Width, config.Height, maxSide)
	}
	pixels, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("its data is broken (%w)", err)
	}
	if mediaType := "image/" + format; slices.Contains(types, mediaType) {
		return &mcp.ImageContent{Data: data, MIMEType: mediaType}, nil
	}
	var converted bytes.Buffer
	err = png.Encode(&converted, pixels) // which every provider takes
	return &mcp.ImageContent{Data: converted.Bytes(), MIMEType: "image/png"}, err
}

var toStandardBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "", " ", "")

// decodeBase64 takes either alphabet, with or without padding.
func decodeBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(toStandardBase64.Replace(text))
}
