package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/gif"
	"image/png"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// awkward has, in one tool, each thing for which a CLI would drop it or refuse a good call, or a provider answer 400.
var awkward = berth.ClientTool{Name: "awkward", InputSchema: json.RawMessage(`{
	"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "additionalProperties": false,
	"required": ["first name", "名前", "名前"],
	"properties": {
		"first name": {"type": "string"}, "名前": {"type": "string"}, "filter[name]": {"$ref": "#/properties/first%20name"},
		"at": {"type": "array", "items": [{"type": "number"}, {"type": "string"}], "additionalItems": false},
		"price": {"type": "number", "multipleOf": 0.01, "minimum": 0, "exclusiveMinimum": true},
		"day": {"type": "string", "format": "date", "pattern": "(?i)^[\\w\\_]+$"},
		"scores": {"type": "object", "required": ["a b"], "additionalProperties": {"type": "number"}},
		"json": {"$ref": "#/definitions/json"}},
	"anyOf": [{"required": ["at"]}, {"required": ["price"]}],
	"definitions": {"json": {"anyOf": [{"type": "string"}, {"type": "object", "additionalProperties": {"$ref": "#/definitions/json"}}]}}}`)}

// noise returns an image that does not compress.
func noise(side int) image.Image {
	pixels := image.NewGray(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{}).Read(pixels.Pix)
	return pixels
}

// imagesIn returns the base64 of each string in a request that is an image and nothing else, and so is not part of a text.
func imagesIn(r tb.Request) (images []string) {
	for _, text := range r.Texts {
		if strings.HasPrefix(text, "data:image/") {
			_, text, _ = strings.Cut(text, ",")
		}
		if data, err := base64.StdEncoding.DecodeString(text); err == nil && strings.HasPrefix(http.DetectContentType(data), "image/") {
			images = append(images, text)
		}
	}
	return images
}

func TestClientToolsWorkAlike(t *testing.T) {
	t.Parallel()
	waits := berth.ClientTool{Name: "waits", InputSchema: json.RawMessage(`{"type": "object", "properties": {"wait_for_previous": {"type": "string"}}}`)}
	var small, large, animation bytes.Buffer
	tb.Check(t, png.Encode(&small, noise(16)))
	tb.Check(t, png.Encode(&large, noise(1700)))
	tb.Check(t, gif.Encode(&animation, noise(8), nil))
	encode := base64.StdEncoding.EncodeToString
	part := func(data []byte) object {
		return object{"type": "image", "mimeType": "image/png", "data": encode(data)}
	}

	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		chat := sharedBinary(t).chat(t, berth.ChatOptions{CLI: cli, Tools: berth.Tools{Browser: &berth.Browser{}, Client: []berth.ClientTool{awkward, waits}}})
		for _, c := range []struct{ tool, arguments, want string }{
			{"awkward", `{"first_name":"A","property":"B","filter_name":"C","at":[1,"x"],"scores":{"a_b":1},"wait_for_previous":true}`, `{"first name":"A","名前":"B","filter[name]":"C","at":[1,"x"],"scores":{"a b":1}}`},
			{"awkward", `{"first name":"A","名前":"B","price":0.07,"day":"today"}`, `{"first name":"A","名前":"B","price":0.07,"day":"today"}`},
			{"waits", `{"wait_for_previous":true,"wait_for_previous_2":"a"}`, `{"wait_for_previous":"a"}`},
			{"waits", `{"wait_for_previous":"a"}`, `{"wait_for_previous":"a"}`},
		} {
			result := say(t, chat, fmt.Sprintf("MCP client.%s %s", c.tool, c.arguments), answering(t, chat, output(`"done"`)))
			tb.Contains(t, c.arguments, result.Text(), "done")
			tb.Equal(t, "the input", string(tb.Only[event.CallRequested](t, result.Events).Input), c.want)
		}
		mark := unique()
		tb.Contains(t, "an error", say(t, chat, mark+` MCP client.awkward {"property":"B","price":1}`).Text(), "missing", "first_name")
		tb.Equal(t, "the model learns a property's own name", scriptedModel.Requests(mark)[0].Has(`Stands for the property "名前"`), true)

		filled := say(t, chat, `MCP browser_tool_relay.executeFormActions {"actions":[],"wait_for_previous":true}`, answering(t, chat, output(formReport)))
		tb.Equal(t, "the browser's input", string(tb.Only[event.CallRequested](t, filled.Events).Input), `{"actions":[],"fields":[]}`)

		// The scripted model refuses the broken image, as it does a GIF for Google.
		mark = unique()
		shown := say(t, chat, mark+" MCP client.waits", answering(t, chat, output(marshal(object{"content": []object{
			{"type": "text", "text": "1234"}, part(small.Bytes()), part(small.Bytes()[:100]), part(animation.Bytes()), part(large.Bytes()),
		}}))))
		tb.Contains(t, "the text", shown.Text(), "1234", "cannot be shown")
		images := imagesIn(scriptedModel.Last(mark))
		tb.Equal(t, "images", len(images), 3)
		tb.Equal(t, "one is unchanged", slices.Contains(images, encode(small.Bytes())), true)
	})
}
