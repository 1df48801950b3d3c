package media_test

import (
	"bytes"
	"cmp"
	"image"
	"image/gif"
	"image/png"
	"strings"
	"testing"

	"github.com/berth/berth/internal/sandbox/gateway/model"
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
		provider *model.API
		content  []byte
		want     string // the type, or a part of the error
	}{
		{model.Google, aGIF.Bytes(), "image/png"},
		{model.Anthropic, aGIF.Bytes(), "image/gif"},
		{model.Google, heic, "image/heic"},
		{model.OpenAI, heic, "does not take image/heic"},
		{model.Google, avif, "does not take image/avif"},
		{model.OpenAI, aPNG.Bytes()[:aPNG.Len()-12], "cut short"},
		{model.Google, aGIF.Bytes()[:aGIF.Len()-6], "cut short"},
		{model.Anthropic, wide.Bytes(), "over 8000 pixels"},
	} {
		shown, mediaType, err := media.ForModel(c.content, c.provider.ImageTypes)
		if err != nil && (strings.HasPrefix(c.want, "image/") || !strings.Contains(err.Error(), c.want)) || err == nil && (mediaType != c.want || media.ImageType(shown) != c.want) {
			t.Errorf("%s, %.12q: got %q, %v; want %q", c.provider.ID, c.content, mediaType, err, c.want)
		}
	}
}
