package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// A declaration is a tool in a request, or a group of them, as any of the providers has it.
type declaration struct {
	Name                 string
	Parameters           object // OpenAI
	InputSchema          object `json:"input_schema"` // Anthropic
	ParametersJSONSchema object // Google

	Tools, FunctionDeclarations []declaration
	Function, Custom            *declaration // Chat Completions has the tool in one of these.
}

func (d declaration) unwrapped() declaration { return *cmp.Or(d.Function, d.Custom, &d) }

// maxName is the longest name of a tool or a property. As a count in the patterns, it would slow every start of berth.
const maxName = 64

var (
	toolName       = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
	googleToolName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_.:-]*$`)
	propertyKey    = regexp.MustCompile(`^[a-zA-Z0-9_.-]+$`)
)

// inspectTools returns why a provider would refuse the tools of a request, or "".
// It shares no code with package schema, whose work it checks.
func inspectTools(provider *model.API, body []byte) string {
	var request declaration
	_ = json.Unmarshal(body, &request) // It has been parsed once.
	for i, tool := range request.Tools {
		request.Tools[i] = tool.unwrapped()
	}
	return inspectGroup(provider, request.Tools)
}

func inspectGroup(provider *model.API, tools []declaration) string {
	names := toolName
	if provider == model.Google {
		names = googleToolName
	}
	for i, tool := range tools {
		problem := inspectGroup(provider, append(tool.Tools, tool.FunctionDeclarations...))
		switch {
		case tool.Name == "":
		case !names.MatchString(tool.Name) || len(tool.Name) > maxName:
			problem = fmt.Sprintf("its name must match %s, in up to %d characters", names, maxName)
		case slices.ContainsFunc(tools[:i], func(other declaration) bool { return other.Name == tool.Name }):
			problem = "tool names must be unique"
		case provider == model.OpenAI && tool.Parameters != nil:
			problem = cmp.Or(topLevel(tool.Parameters, "oneOf", "anyOf", "allOf", "enum", "not"), eachSchema(tool.Parameters, arrayItems))
		case provider == model.Anthropic && tool.InputSchema != nil:
			problem = cmp.Or(topLevel(tool.InputSchema, "oneOf", "anyOf", "allOf"), propertyKeys(tool.InputSchema), eachSchema(tool.InputSchema, draft2020))
		case provider == model.Google && tool.ParametersJSONSchema != nil:
			root := tool.ParametersJSONSchema
			problem = cmp.Or(topLevel(root), eachSchema(root, func(s object) string {
				return cmp.Or(oldDraft(s), undefinedRequired(s), refLoop(root, s))
			}))
		}
		if problem != "" {
			return strings.TrimPrefix(tool.Name+": ", ": ") + problem
		}
	}
	return ""
}

func topLevel(root object, refused ...string) string {
	if root["type"] != "object" {
		return `the schema must have the type "object"`
	}
	for _, keyword := range refused {
		if root[keyword] != nil {
			return "the schema must not have " + keyword + " at the top level"
		}
	}
	return ""
}

func propertyKeys(root object) string {
	for key := range asObject(root["properties"]) {
		if !propertyKey.MatchString(key) || len(key) > maxName {
			return fmt.Sprintf("the property key %q must match %s, in up to %d characters", key, propertyKey, maxName)
		}
	}
	return ""
}

func arrayItems(s object) string {
	if (s["type"] == "array" || slices.Contains(asList(s["type"]), any("array"))) && asObject(s["items"]) == nil {
		return "an array's schema is missing items"
	}
	return ""
}

// oldDraft refuses the forms of drafts 4 to 7 that have since changed their meaning.
func oldDraft(s object) string {
	if asList(s["items"]) != nil {
		return "items must be a schema, as in draft 2020-12"
	}
	for _, keyword := range []string{"exclusiveMinimum", "exclusiveMaximum"} {
		if _, isBool := s[keyword].(bool); isBool {
			return keyword + " must be a number, as in draft 2020-12"
		}
	}
	return ""
}

// draft2020 refuses the usual breaches of that draft's meta-schema.
func draft2020(s object) string {
	for _, keyword := range []string{"type", "required", "allOf", "anyOf", "oneOf", "prefixItems", "enum"} {
		value, has := s[keyword]
		list := asList(value)
		switch {
		case !has || keyword == "type" && value != nil && list == nil:
		case list == nil, len(list) == 0 && keyword != "required" && keyword != "enum":
			return keyword + " is not a valid list in draft 2020-12"
		case keyword == "type" || keyword == "required":
			for i, item := range list {
				if _, ok := item.(string); !ok || slices.Contains(list[:i], item) {
					return keyword + " must list different strings in draft 2020-12"
				}
			}
		}
	}
	return oldDraft(s)
}

func undefinedRequired(s object) string {
	for _, name := range asList(s["required"]) {
		if s["type"] == "object" && asObject(s["properties"])[fmt.Sprint(name)] == nil {
			return fmt.Sprintf("the required property %q is not defined", name)
		}
	}
	return ""
}

// refLoop refuses a $ref that leads nowhere, or back to itself with nothing optional on the way.
func refLoop(root, s object) string {
	ref, ok := s["$ref"].(string)
	if !ok {
		return ""
	}
	if resolve(root, ref) == nil {
		return "reference to undefined schema " + ref
	}
	followed := make(map[string]bool)
	var returns func(any) bool
	returns = func(value any) bool {
		s := asObject(value)
		next := slices.Concat(asList(s["allOf"]), asList(s["anyOf"]), asList(s["oneOf"]), asList(s["prefixItems"]))
		if s["additionalProperties"] != nil {
			next = append(next, s["additionalProperties"])
		}
		if least, _ := s["minItems"].(float64); least > 0 {
			next = append(next, s["items"])
		}
		for _, name := range asList(s["required"]) {
			next = append(next, asObject(s["properties"])[fmt.Sprint(name)])
		}
		if to, ok := s["$ref"].(string); ok && !followed[to] {
			followed[to], next = true, append(next, resolve(root, to))
		}
		return s["$ref"] == ref || slices.ContainsFunc(next, returns)
	}
	if returns(resolve(root, ref)) {
		return "a ref loop of required fields was found at " + ref
	}
	return ""
}

// resolve returns what a $ref names, or nil.
func resolve(root object, ref string) any {
	var at any = root
	ref, _ = url.PathUnescape(ref)
	for _, step := range strings.Split(ref, "/")[1:] {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(asList(at)) {
			at = asList(at)[i]
		} else {
			at = asObject(at)[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
		}
	}
	return at
}

// eachSchema returns the first problem that rule finds in a schema, or in one within it.
func eachSchema(value any, rule func(object) string) string {
	s, within := asObject(value), asList(value)
	if s != nil {
		if problem := rule(s); problem != "" {
			return problem
		}
		for _, keyword := range []string{"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"} {
			within = slices.AppendSeq(within, maps.Values(asObject(s[keyword])))
		}
		for _, keyword := range []string{"items", "prefixItems", "contains", "additionalProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"} {
			within = append(within, s[keyword])
		}
	}
	for _, child := range within {
		if problem := eachSchema(child, rule); problem != "" {
			return problem
		}
	}
	return ""
}

func asObject(value any) object { v, _ := value.(object); return v }
func asList(value any) []any    { v, _ := value.([]any); return v }
