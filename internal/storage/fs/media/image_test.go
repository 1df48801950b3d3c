package media_test

import (
	"bytes"
	"cmp"
	"image"
	"image/gif"
	"image/png"
	"strings"
	"testing"

	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/storage/fs/media"
)

func TestForModel(t *testing.T) {
	var aGIF, aPNG, wide bytes.Buffer
	picture := image.NewGray(image.Rect(0, 0, 3, 2))
	if err := cmp.Or(gif.Encode(&aGIF, picture, nil), png.Encode(&aPNG, picture), png.Encode(&wide, image.NewGray(image.Rect(0, 0, 8001, 1)))); err != nil {
		t.Fatal(err)
	}
	heic, avif := []byte("\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic"), []byte("\x00\x00\x00\x18ftypmif1\x00\x00\x00\x00avifmiaf")
	for _, c := range []struct {
		provider *gateway.Provider
		content  []byte
		want     string // the type, or a part of the error
	}{
		{gateway.Google, aGIF.Bytes(), "image/png"},
		{gateway.Anthropic, aGIF.Bytes(), "image/gif"},
		{gateway.Google, heic, "image/heic"},
		{gateway.OpenAI, heic, "does not take image/heic"},
		{gateway.Google, avif, "does not take image/avif"},
		{gateway.OpenAI, aPNG.Bytes()[:aPNG.Len()-12], "cut short"},
		{gateway.Google, aGIF.Bytes()[:aGIF.Len()-6], "cut short"},
		{gateway.Anthropic, wide.Bytes(), "over 8000 pixels"},
	} {
		shown, mediaType, err := media.ForModel(c.content, c.provider.ImageTypes)
		if err != nil && (strings.HasPrefix(c.want, "image/") || !strings.Contains(err.Error(), c.want)) || err == nil && (mediaType != c.want || media.ImageType(shown) != c.want) {
			t.Errorf("%s, %.12q: got %q, %v; want %q", c.provider.ID, c.content, mediaType, err, c.want)
		}
	}
}
