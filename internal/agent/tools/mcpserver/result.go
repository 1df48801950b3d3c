package mcpserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// jsonResult returns a tool's output as text.
func jsonResult(output json.RawMessage) *mcp.CallToolResult {
	// Without StructuredContent, Gemini CLI makes it of the text, and then refuses all but an object.
	result := &mcp.CallToolResult{StructuredContent: output, Content: []mcp.Content{asText(output)}}
	if output[0] != '{' {
		result.StructuredContent = map[string]json.RawMessage{"result": output}
	}
	return result
}

// asText returns a string's contents, and any other JSON as it is.
func asText(value json.RawMessage) *mcp.TextContent {
	text := string(value)
	_ = json.Unmarshal(value, &text) // It sets nothing for other JSON.
	return &mcp.TextContent{Text: text}
}

// clientResult is [jsonResult], unless the output has images. Those are passed on as images
// of the given types. For one that cannot be, the model reads why.
func clientResult(output json.RawMessage, imageTypes []string) *mcp.CallToolResult {
	if content, ok := asFields(output)["__aui_modelContent"]; ok { // assistant-ui sends what toModelOutput returns beside the tool's own value.
		output = content
	}
	items, rest := split(output)
	parts := make([]part, len(items))
	for i, item := range items {
		parts[i] = readPart(item)
	}
	if !slices.ContainsFunc(parts, func(p part) bool { return p.isImage }) {
		return jsonResult(output)
	}
	// It has no StructuredContent, for which Codex would drop the images, and Claude Code the text.
	// Nor is it ever an error, which Gemini CLI would pass on as base64. The model reads "isError" in rest.
	result := new(mcp.CallToolResult)
	for _, p := range append(parts, part{text: rest}) {
		if p.text != "" {
			result.Content = append(result.Content, &mcp.TextContent{Text: p.text})
		}
		if p.isImage {
			result.Content = append(result.Content, p.image(imageTypes))
		}
	}
	if first, ok := result.Content[0].(*mcp.TextContent); ok && first.Text[0] != '{' && json.Valid([]byte(first.Text)) {
		first.Text = "Result: " + first.Text // or Gemini CLI would make StructuredContent of it, and refuse that
	}
	return result
}

type fields map[string]json.RawMessage

func asFields(value json.RawMessage) (f fields) {
	_ = json.Unmarshal(value, &f) // What is not an object has none.
	return f
}

// text returns the first of these fields that is a string, and not empty.
func (f fields) text(keys ...string) (text string) {
	for _, key := range keys {
		if json.Unmarshal(f[key], &text) == nil && text != "" {
			break
		}
	}
	return text
}

// without returns the other fields as JSON, or "" if there are none.
func (f fields) without(keys ...string) string {
	rest := maps.Clone(f)
	maps.DeleteFunc(rest, func(key string, _ json.RawMessage) bool { return slices.Contains(keys, key) })
	if len(rest) == 0 {
		return ""
	}
	text, _ := json.Marshal(rest)
	return string(text)
}

// split returns the parts of an output: those of a list, of an MCP result or of the AI
// SDK's content, or else the output itself. rest is what else the output has, as JSON.
func split(output json.RawMessage) (parts []json.RawMessage, rest string) {
	switch f := asFields(output); {
	case json.Unmarshal(output, &parts) == nil:
		return parts, ""
	case json.Unmarshal(f["content"], &parts) == nil && parts != nil:
		if string(f["isError"]) == "false" {
			delete(f, "isError")
		}
		return parts, f.without("content", "_meta")
	case f.text("type") == "content" && json.Unmarshal(f["value"], &parts) == nil:
		return parts, f.without("type", "value", "providerOptions")
	}
	return []json.RawMessage{output}, ""
}

// A part is text, an image, or an image with the fields that the app put beside it as text.
type part struct {
	text    string
	isImage bool
	base64  string
}

var (
	imageDataURL = regexp.MustCompile(`(?i)^data:image/[^,]*;base64,`)
	// The types of part that may hold an image in MCP, the AI SDK and the providers' APIs; the
	// keys that hold its data, or an object with more such keys; and those that hold its type.
	imagePartTypes = []string{"image", "image-data", "image-url", "image_url", "input_image", "media", "file", "file-data", "file-url", "resource"}
	dataKeys       = []string{"data", "image", "url", "image_url", "source", "resource", "blob"}
	mediaTypeKeys  = []string{"mimeType", "mediaType", "mime_type", "media_type"}
)

func readPart(item json.RawMessage) part {
	plain := part{text: asText(item).Text}
	if head := imageDataURL.FindString(plain.text); head != "" {
		return part{isImage: true, base64: plain.text[len(head):]}
	}
	f := asFields(item)
	kind := f.text("type")
	if kind == "text" && f.text("text") != "" {
		return part{text: f.text("text")}
	}
	if !slices.Contains(imagePartTypes, kind) {
		return plain
	}
	data, mediaType := f.text(dataKeys...), f.text(mediaTypeKeys...)
	for _, key := range dataKeys {
		inner := asFields(f[key])
		data, mediaType = cmp.Or(data, inner.text(dataKeys...)), cmp.Or(mediaType, inner.text(mediaTypeKeys...))
	}
	if head := imageDataURL.FindString(data); head != "" {
		data = data[len(head):]
	} else if !isImageData(f, data, mediaType) {
		return plain // such as a record of the app's that names an image
	}
	rest := f.without(slices.Concat(dataKeys, mediaTypeKeys, []string{"type", "detail", "annotations", "_meta", "providerOptions"})...)
	return part{text: rest, isImage: true, base64: data}
}

// isImageData reports whether a part's data is meant as the base64 of an image, broken or not.
func isImageData(f fields, data, mediaType string) bool {
	declared := strings.HasPrefix(strings.ToLower(mediaType), "image")
	if declared && f.text("data") != "" && !strings.Contains(data, "://") {
		return true
	}
	bytes, _ := decodeBase64(data[:min(len(data), 64)])
	return strings.HasPrefix(http.DetectContentType(bytes), "image/")
}

func (p part) image(types []string) mcp.Content {
	var image *mcp.ImageContent
	data, err := decodeBase64(p.base64)
	if err != nil {
		err = errors.New("its data is not base64")
	} else {
		image, err = readImage(data, types)
	}
	if err != nil {
		return &mcp.TextContent{Text: "[The tool returned an image that cannot be shown: " + err.Error() + ".]"}
	}
	return image
}
