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
	"github.com/berth/berth/internal/api"
)

var (
	pathParam   = regexp.MustCompile(`\{(\w+)\}`)
	pageLimit   = param("query", "limit", "integer", "From 1 to 500; by default 50.")
	pageCursor  = param("query", "cursor", "string", "The previous page's next.")
	lastEventID = param("header", "Last-Event-ID", "integer", "The last seq that the client has. It beats after.")
	tenantParam = param("query", "tenant", "string", "By default, all that the key can see.")
	dirParam    = param("query", "path", "string", "A directory, relative to /workspace.")
)

var (
	nowParam      = turnParam("turn", "By default, now.")
	downloadParam = param("query", "download", "boolean", "Makes a checkpoint's file an attachment.")
	offlineParam  = param("query", "offline", "boolean", "Keeps a page from loading anything else.")
)

func turnParam(name, description string) *huma.Param {
	return param("query", name, "string", "A turn's number, 0 for the chat's start, latest, or now for the files as they are. "+description)
}

// keyedParam describes a filter by pairs, which [keyed] reads.
func keyedParam(name string) *huma.Param {
	return &huma.Param{
		In: "query", Name: name, Style: "deepObject", Description: name + "[KEY]=VALUE; all must match.",
		Schema: &huma.Schema{Type: "object", AdditionalProperties: &huma.Schema{Type: "string"}},
	}
}

func param(in, name, kind, description string) *huma.Param {
	return &huma.Param{In: in, Name: name, Description: description, Required: in == "path", Schema: &huma.Schema{Type: kind}}
}

const growth = "Later versions may add routes, optional fields of requests, fields of replies, types of events, values of enums and codes of errors. " +
	"Ignore what you do not know."

// A describer adds the schemas of bodies to a document.
type describer struct{ api.Schemas }

// openAPI describes routes.
func openAPI(version string, routes []route) *huma.OpenAPI {
	d := describer{api.NewSchemas()}
	d.addReplies(routes)
	doc := &huma.OpenAPI{
		OpenAPI:  "3.1.0",
		Info:     &huma.Info{Title: "berth", Version: version, Description: growth},
		Security: []map[string][]string{{"key": {}}},
		Components: &huma.Components{
			Schemas:         d.Registry,
			SecuritySchemes: map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}},
		},
	}
	problem := map[string]*huma.MediaType{"application/problem+json": {Schema: d.schema(berth.Error{})}}
	for _, r := range routes {
		method, path, _ := strings.Cut(strings.ReplaceAll(r.pattern, "...", ""), " ")
		status := cmp.Or(r.status, http.StatusOK)
		op := &huma.Operation{
			Method: method, Path: path, OperationID: r.id, Summary: r.summary, Parameters: r.params,
			Responses: map[string]*huma.Response{
				strconv.Itoa(status): {Description: http.StatusText(status), Content: d.content(r.reply)},
				"default":            {Description: "Error", Content: problem},
			},
		}
		if r.streamed != nil {
			op.Responses["200"] = &huma.Response{Description: "For a request that accepts only NDJSON", Content: d.content(lines{r.streamed})}
		}
		for _, match := range pathParam.FindAllStringSubmatch(path, -1) {
			op.Parameters = append(op.Parameters, param("path", match[1], "string", ""))
		}
		if r.open {
			op.Security = []map[string][]string{{}}
		}
		if r.body != nil {
			op.RequestBody = &huma.RequestBody{Content: d.content(r.body), Required: d.needed(r.body)}
		}
		doc.AddOperation(op)
	}
	doc.Webhooks = map[string]*huma.PathItem{"delivery": {Post: d.delivery()}}
	return doc
}

// delivery describes the request that a webhook is sent.
func (d describer) delivery() *huma.Operation {
	return &huma.Operation{
		Summary: "An event or a ping, signed as the Standard Webhooks specification has it", Security: []map[string][]string{{}},
		Parameters: []*huma.Param{
			param("header", "webhook-id", "string", "The delivery's id, the same in each attempt."),
			param("header", "webhook-timestamp", "integer", "The attempt's time, in Unix seconds."),
			param("header", "webhook-signature", "string", ""),
		},
		RequestBody: &huma.RequestBody{Content: d.content(berth.WebhookPayload{}), Required: true},
		Responses:   map[string]*huma.Response{"2XX": {Description: "It has arrived. After any other reply it is sent again."}},
	}
}

func (d describer) content(v any) map[string]*huma.MediaType {
	switch v := v.(type) {
	case nil:
		return nil
	case raw:
		return map[string]*huma.MediaType{cmp.Or(v.mediaType, "application/octet-stream"): {Schema: &huma.Schema{Type: "string", Format: "binary"}}}
	case lines:
		each := &huma.MediaType{Schema: d.schema(v.of)}
		if _, ok := v.of.(event.Event); ok {
			return map[string]*huma.MediaType{"application/x-ndjson": each, "text/event-stream": each}
		}
		return map[string]*huma.MediaType{"application/x-ndjson": each}
	}
	return map[string]*huma.MediaType{"application/json": {Schema: d.schema(v)}}
}

// needed reports whether a request cannot do without its body. An empty one is an empty object.
func (d describer) needed(body any) bool {
	_, isRaw := body.(raw)
	return isRaw || len(d.SchemaFromRef(d.schema(body).Ref).Required) > 0
}

func (d describer) schema(v any) *huma.Schema { return d.Schema(reflect.TypeOf(v), true, "") }

// addReplies adds the schemas of replies, and must run before any request's schema is added. It allows unknown
// fields in them, so that validating clients accept replies from later versions.
func (d describer) addReplies(routes []route) {
	d.addEvents()
	d.schema(berth.Error{})
	d.schema(berth.WebhookPayload{})
	for _, r := range routes {
		d.content(r.reply)
		d.content(r.streamed)
	}
	for _, schema := range d.Map() {
		schema.AdditionalProperties = nil
	}
}

// addEvents describes events as they are on the wire: flat, and told apart by type.
func (d describer) addEvents() {
	union := &huma.Schema{Discriminator: &huma.Discriminator{PropertyName: "type", Mapping: make(map[string]string)}}
	for _, data := range event.Types() {
		ref := d.schema(data)
		schema := d.SchemaFromRef(ref.Ref)
		maps.Copy(schema.Properties, map[string]*huma.Schema{
			"seq": {Type: "integer"}, "turn": {Type: "integer"},
			"time": {Type: "string", Format: "date-time"}, "type": {Type: "string", Enum: []any{data.Type()}},
		})
		schema.Required = append(schema.Required, "seq", "turn", "time", "type")
		union.OneOf = append(union.OneOf, ref)
		union.Discriminator.Mapping[data.Type()] = ref.Ref
	}
	d.Map()["Event"] = union
}
