package native

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

var (
	pathParam   = regexp.MustCompile(`\{(\w+)\}`)
	pageLimit   = param("query", "limit", "integer", "From 1 to 500; by default 50.")
	pageCursor  = param("query", "cursor", "string", "The previous page's next.")
	lastEventID = param("header", "Last-Event-ID", "integer", "The last seq that the client has. It beats after.")
)

func param(in, name, kind, description string) *huma.Param {
	return &huma.Param{In: in, Name: name, Description: description, Required: in == "path", Schema: &huma.Schema{Type: kind}}
}

// openAPI describes the routes. It also fills the registry, which requests then only read.
func (s *server) openAPI() *huma.OpenAPI {
	doc := &huma.OpenAPI{
		OpenAPI:  "3.1.0",
		Info:     &huma.Info{Title: "berth", Version: s.Version},
		Security: []map[string][]string{{"key": {}}},
		Components: &huma.Components{
			Schemas:         s.Schemas.Registry,
			SecuritySchemes: map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}},
		},
	}
	s.addEventSchemas()
	problem := map[string]*huma.MediaType{"application/problem+json": {Schema: s.schema(berth.Error{})}}
	for _, r := range s.routes() {
		method, path, _ := strings.Cut(strings.ReplaceAll(r.pattern, "...", ""), " ")
		status := cmp.Or(r.status, http.StatusOK)
		op := &huma.Operation{
			Method: method, Path: path, OperationID: r.id, Summary: r.summary, Parameters: r.params,
			Responses: map[string]*huma.Response{
				strconv.Itoa(status): {Description: http.StatusText(status), Content: s.content(r.reply)},
				"default":            {Description: "Error", Content: problem},
			},
		}
		for _, match := range pathParam.FindAllStringSubmatch(path, -1) {
			op.Parameters = append(op.Parameters, param("path", match[1], "string", ""))
		}
		if r.open {
			op.Security = []map[string][]string{{}}
		}
		if r.body != nil {
			op.RequestBody = &huma.RequestBody{Content: s.content(r.body)}
		}
		doc.AddOperation(op)
	}
	return doc
}

func (s *server) content(v any) map[string]*huma.MediaType {
	switch v := v.(type) {
	case nil:
		return nil
	case raw:
		return map[string]*huma.MediaType{"application/octet-stream": {Schema: &huma.Schema{Type: "string", Format: "binary"}}}
	case lines:
		each := &huma.MediaType{Schema: s.schema(v.of)}
		if _, ok := v.of.(event.Event); ok {
			return map[string]*huma.MediaType{"application/x-ndjson": each, "text/event-stream": each}
		}
		return map[string]*huma.MediaType{"application/x-ndjson": each}
	}
	return map[string]*huma.MediaType{"application/json": {Schema: s.schema(v)}}
}

func (s *server) schema(v any) *huma.Schema { return s.Schemas.Schema(reflect.TypeOf(v), true, "") }

// addEventSchemas describes events as they are on the wire: flat, and told apart by type.
func (s *server) addEventSchemas() {
	union := &huma.Schema{Discriminator: &huma.Discriminator{PropertyName: "type", Mapping: make(map[string]string)}}
	for _, data := range event.Types() {
		ref := s.schema(data)
		schema := s.Schemas.SchemaFromRef(ref.Ref)
		maps.Copy(schema.Properties, map[string]*huma.Schema{
			"seq": {Type: "integer"}, "turn": {Type: "integer"},
			"time": {Type: "string", Format: "date-time"}, "type": {Type: "string", Enum: []any{data.Type()}},
		})
		schema.Required = append(schema.Required, "seq", "turn", "time", "type")
		schema.AdditionalProperties = nil // Later versions may add fields.
		union.OneOf = append(union.OneOf, ref)
		union.Discriminator.Mapping[data.Type()] = ref.Ref
	}
	s.Schemas.Map()["Event"] = union
}
