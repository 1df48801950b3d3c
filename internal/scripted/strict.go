package scripted

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/sandbox/gateway/model"
)

const (
	defaultContext = 1_000_000 // tokens
	bytesPerToken  = 4
)

// An inspection looks through a request for what a provider would refuse, wherever in the history it is.
type inspection struct {
	provider *model.API
	size     int      // bytes of text
	open     []string // tool calls that have no result
	problem  string
}

// inspect returns the number of tokens in a request, and why it is not valid, if it is not.
func inspect(provider *model.API, body []byte) (tokens int, problem string) {
	var request any
	_ = json.Unmarshal(body, &request) // It has been parsed once.
	in := inspection{provider: provider, problem: inspectTools(provider, body)}
	if in.visit(request); len(in.open) > 0 {
		in.problem = cmp.Or(in.problem, "no result was found for the tool call "+in.open[0])
	}
	return in.size / bytesPerToken, in.problem
}

func (in *inspection) visit(value any) {
	switch v := value.(type) {
	case string:
		if head, data, ok := strings.Cut(v, ";base64,"); ok && strings.HasPrefix(head, "data:") {
			in.checkFile(strings.TrimPrefix(head, "data:"), data)
		} else {
			in.size += len(v)
		}
	case []any:
		for _, item := range v {
			in.visit(item)
		}
	case object:
		text := func(key string) string { s, _ := v[key].(string); return s }
		if mediaType := cmp.Or(text("media_type"), text("mimeType")); mediaType != "" && text("data") != "" && text("type") != "text" {
			in.checkFile(mediaType, text("data"))
			return
		}
		switch kind := text("type"); {
		case kind == "tool_use" || (kind == "function" || kind == "custom") && text("id") != "" || strings.HasSuffix(kind, "_call") && text("call_id") != "":
			in.open = append(in.open, cmp.Or(text("call_id"), text("id")))
		case kind == "tool_result" || strings.HasSuffix(kind, "_output") || text("role") == "tool":
			in.open = slices.DeleteFunc(in.open, func(id string) bool { return id == cmp.Or(text("call_id"), text("tool_use_id"), text("tool_call_id")) })
		case kind == "text" && in.provider == model.Anthropic && v["text"] == "":
			in.problem = "text content blocks must be non-empty"
		}
		for key, item := range v {
			if key == "input" && v["type"] == "tool_use" || key == "args" || key == "response" { // A tool's own JSON means nothing to the provider.
				in.size += len(marshal(item))
			} else {
				in.visit(item)
			}
		}
	}
}

// wholeFile matches what a file of each type has if it is not cut short.
var wholeFile = map[string]func([]byte) bool{
	"application/pdf": regexp.MustCompile(`/Type\s*/(Page|ObjStm)`).Match,
	"image/png":       func(b []byte) bool { return bytes.Contains(b, []byte("IEND")) },
	"image/jpeg":      func(b []byte) bool { return bytes.Contains(b, []byte("\xff\xd9")) },
}

func (in *inspection) checkFile(mediaType, data string) {
	content, err := base64.StdEncoding.DecodeString(data)
	switch isWhole := wholeFile[mediaType]; {
	case strings.HasPrefix(mediaType, "image/") && !slices.Contains(in.provider.ImageTypes, mediaType):
		in.problem = "unsupported media type " + mediaType
	case err != nil || isWhole != nil && !isWhole(content):
		in.problem = fmt.Sprintf("the %s in the request is broken", mediaType)
	}
}
