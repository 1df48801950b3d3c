package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
)

// Schemas describe the native API's bodies.
type Schemas struct{ huma.Registry }

// No reply has null for a list, and generated types should say so.
func init() { huma.DefaultArrayNullable = false }

// NewSchemas returns a registry that knows the forms of JSON that the bodies take.
func NewSchemas() Schemas {
	s := Schemas{huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)}
	s.RegisterTypeAlias(reflect.TypeFor[berth.Network](), reflect.TypeFor[network]())
	s.RegisterTypeAlias(reflect.TypeFor[berth.File](), reflect.TypeFor[file]())
	s.RegisterTypeAlias(reflect.TypeFor[berth.Browser](), reflect.TypeFor[browser]())
	s.RegisterTypeAlias(reflect.TypeFor[event.Event](), reflect.TypeFor[anyEvent]())
	s.RegisterTypeAlias(reflect.TypeFor[berth.Duration](), reflect.TypeFor[duration]())
	s.RegisterTypeAlias(reflect.TypeFor[berth.VersionRef](), reflect.TypeFor[versionRef]())
	return s
}

// Add registers the type of a body. Once requests are served, the registry may only be read.
func (s Schemas) Add(body any) { s.Schema(reflect.TypeOf(body), true, "") }

// Decode checks body, which is valid JSON, against v's schema, so a misspelt field is never ignored.
func (s Schemas) Decode(body []byte, v any) error {
	parsed, err := safejson.Outline(body, v)
	if err != nil {
		return err
	}
	var result huma.ValidateResult
	schema := s.Schema(reflect.TypeOf(v).Elem(), true, "")
	huma.Validate(s.Registry, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, parsed, &result)
	var problems []string
	for _, err := range result.Errors[:min(len(result.Errors), 10)] {
		if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok { // Its Error method would quote the whole value.
			if detail.Location == "tools.browser" {
				detail.Message = `expected true, false or {"relay_url": "…"}`
			}
			if detail.Location == "agent_version" {
				detail.Message = `expected a number from 1, or "latest"`
			}
			problems = append(problems, strings.TrimPrefix(fmt.Sprintf("%.100s: %s", detail.Location, detail.Message), ": "))
		}
	}
	if len(result.Errors) > 0 {
		return fault.BadRequest("The body is not valid: %s.", strings.Join(problems, "; "))
	}
	if err := json.Unmarshal(body, v); err != nil {
		return Malformed(err)
	}
	return nil
}

// These stand in for the types that read more forms of JSON than they write.
type (
	network    []string
	browser    struct{}
	anyEvent   struct{}
	fileMode   int
	duration   string
	versionRef int
	file       struct {
		Path    string   `json:"path" doc:"A relative path is in /workspace."`
		Content string   `json:"content,omitempty"`
		Binary  string   `json:"content_base64,omitempty"`
		Mode    fileMode `json:"mode,omitempty"`
	}
)

func (network) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Description: "none, packages, public, or a list of these and hosts such as *.example.com.",
		OneOf:       []*huma.Schema{{Type: "string"}, {Type: "array", Items: &huma.Schema{Type: "string"}}},
	}
}

func (browser) Schema(huma.Registry) *huma.Schema {
	options := &huma.Schema{Type: "object", AdditionalProperties: false, Properties: map[string]*huma.Schema{
		"relay_url": {Type: "string", Description: "An outside relay. Each turn must then bring relay_session_id and relay_token."},
	}}
	return &huma.Schema{Description: "Lets the agent read and fill forms in the user's page.", OneOf: []*huma.Schema{{Type: "boolean"}, options}}
}

func (anyEvent) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Ref: "#/components/schemas/Event"}
}

func (fileMode) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: `Such as "0755", or 493.`, OneOf: []*huma.Schema{{Type: "string"}, {Type: "integer"}}}
}

func (duration) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: "string", Description: `Such as "90s" or "1h30m".`}
}

func (versionRef) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Description: "A version of the agent: its number, or latest for the newest that works.",
		OneOf:       []*huma.Schema{{Type: "integer", Minimum: new(1.0)}, {Type: "string", Enum: []any{"latest"}}},
	}
}
