package mcpserver

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// withImages puts base64 in place of names such as $PNG.
func withImages(t *testing.T) *strings.Replacer {
	var p, j, g, wide bytes.Buffer
	pixels := image.NewGray(image.Rect(0, 0, 8, 8))
	for _, err := range []error{png.Encode(&p, pixels), jpeg.Encode(&j, pixels, nil), gif.Encode(&g, pixels, nil), png.Encode(&wide, image.NewGray(image.Rect(0, 0, 8001, 1)))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	std := base64.StdEncoding.EncodeToString
	return strings.NewReplacer(
		"$PNG", std(p.Bytes()), "$JPEG", std(j.Bytes()), "$GIF", std(g.Bytes()), "$WIDE", std(wide.Bytes()), "$CUT", std(p.Bytes()[:p.Len()-20]),
		"$URLSAFE", base64.RawURLEncoding.EncodeToString(j.Bytes()), "$WEBP", "UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==",
	)
}

func TestImages(t *testing.T) {
	const cannot = "[The tool returned an image that cannot be shown: "
	images := withImages(t)
	for output, want := range map[string]string{
		// MCP
		`{"content":[{"type":"text","text":"A chart."},{"type":"image","data":"$PNG","mimeType":"image/png"}],"isError":false}`: "A chart. | <png>",
		`{"content":[{"type":"image","data":"$PNG","mimeType":"image/png"}],"structuredContent":{"n":1},"isError":true}`:        `<png> | {"isError":true,"structuredContent":{"n":1}}`,
		`{"content":[{"type":"resource","resource":{"uri":"x:a","blob":"$WEBP","mimeType":"image/webp"}}]}`:                     "<webp>",
		// the AI SDK 5, 6 and 7
		`{"type":"content","value":[{"type":"media","data":"$PNG","mediaType":"image/png"}]}`:                                    "<png>",
		`[{"type":"image-data","data":"$JPEG","mediaType":"image/jpeg"},{"type":"file-data","data":"$PNG","mediaType":"image"}]`: "<jpeg> | <png>",
		`{"type":"file","data":{"type":"data","data":"$PNG"},"mediaType":"image/png"}`:                                           "<png>",
		`{"type":"image","image":"$PNG"}`: "<png>",
		// the providers
		`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"$PNG"}}`: "<png>",
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,$PNG"}}`:              "<png>",
		// others
		`"data:image/png;base64,$PNG"`:                                   "<png>",
		`["Before", "data:image/png;base64,$PNG", {"n":1}]`:              `Before | <png> | {"n":1}`,
		`{"type":"image","data":"$PNG","mimeType":"image/png","page":2}`: `{"page":2} | <png>`,
		`[{"type":"text","text":"42"}, "data:image/png;base64,$PNG"]`:    "Result: 42 | <png>",
		`{"type":"image","data":"$URLSAFE","mimeType":"image/png"}`:      "<jpeg>",
		`{"type":"image","data":"$GIF","mimeType":"image/gif"}`:          "<png>",
		`{"type":"image","data":"$CUT","mimeType":"image/png"}`:          cannot + "its data is broken",
		`{"type":"image","data":"$WIDE","mimeType":"image/png"}`:         cannot + "it is 8001 by 1 pixels",
		`{"type":"image","data":"not base64!","mimeType":"image/png"}`:   cannot + "its data is not base64",
		`{"type":"image","data":"PHN2Zy8+","mimeType":"image/svg+xml"}`:  cannot + "it is not a PNG",
		`["data:image/png;base64,", "data:image/png;base64,$PNG"]`:       cannot + "it is not a PNG, JPEG, GIF or WebP.] | <png>",
	} {
		result := clientResult(json.RawMessage(images.Replace(output)), model.Google.ImageTypes)
		var parts []string
		for _, content := range result.Content {
			switch c := content.(type) {
			case *mcp.TextContent:
				parts = append(parts, c.Text)
			case *mcp.ImageContent:
				_, format, err := image.Decode(bytes.NewReader(c.Data))
				if parts = append(parts, fmt.Sprintf("<%s>", format)); err != nil || c.MIMEType != "image/"+format {
					t.Errorf("%s: a %s is called %s: %v", output, format, c.MIMEType, err)
				}
			}
		}
		got := strings.Join(parts, " | ")
		if got != want && (!strings.HasPrefix(want, cannot) || !strings.HasPrefix(got, want)) || result.StructuredContent != nil || result.IsError {
			t.Errorf("%s\n got %s, with %+v\nwant %s", output, got, result, want)
		}
	}
}

func TestOrdinaryOutputsStayText(t *testing.T) {
	images := withImages(t)
	for _, output := range []string{
		`null`, `[]`, `17`, `{"content":[]}`, `{"content":[{"type":"text","text":"a"}]}`, `{"name":"Ada","avatar":"data:image/png;base64,$PNG"}`,
		`[{"type":"image","url":"https://example.com/a.png","mimeType":"image/png"}]`, `{"type":"image","image":"nginx"}`,
		`{"type":"file","data":"JVBERi0xLjQ=","mediaType":"application/pdf"}`,
	} {
		output = images.Replace(output)
		result := clientResult(json.RawMessage(output), model.Google.ImageTypes)
		if text, ok := result.Content[0].(*mcp.TextContent); !ok || text.Text != output || len(result.Content) != 1 || result.StructuredContent == nil {
			t.Errorf("%s became %+v", output, result.Content[0])
		}
	}
}
