// Package relay is the protocol by which the browser's tools reach a page. An
// MCP server dispatches a request, which becomes a call; the page's answer
// becomes the response. It is Giselle's protocol, so either end can be theirs.
package relay

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/base/fault"
)

// The variables that tell an MCP server of its relay.
const (
	URLVar     = "BROWSER_TOOL_RELAY_URL"
	SessionVar = "BROWSER_TOOL_RELAY_SESSION_ID"
	TokenVar   = "BROWSER_TOOL_RELAY_TOKEN"
	HeadersVar = "BROWSER_TOOL_RELAY_HEADERS" // optional: a JSON object
)

// CheckEnv names each of the relay's variables that is blank.
func CheckEnv(getenv func(string) string) error {
	var missing []string
	for _, name := range []string{URLVar, SessionVar, TokenVar} {
		if strings.TrimSpace(getenv(name)) == "" {
			missing = append(missing, "Missing required environment variable: "+name)
		}
	}
	if missing == nil {
		return nil
	}
	return fault.BadRequest("%s", strings.Join(missing, "\n"))
}

// The types of request and response.
const (
	SnapshotRequest = "snapshot_request"
	ExecuteRequest  = "execute_request"
	errorResponse   = "error_response"
)

// A Request asks a page for its fields, or to act on them.
type Request struct {
	Type      string `json:"type"`
	RequestID string `json:"requestId"`
	Input
}

// Input is a request as the input of a call.
type Input struct {
	Instruction string          `json:"instruction,omitempty"`
	Document    *string         `json:"document,omitempty"`
	Query       string          `json:"query,omitempty"` // Giselle's own page ignores it.
	Actions     json.RawMessage `json:"actions,omitempty"`
	Fields      json.RawMessage `json:"fields,omitempty"`
}

// A Response answers the request with the same id.
type Response struct {
	Type      string          `json:"type"`
	RequestID string          `json:"requestId"`
	Fields    json.RawMessage `json:"fields,omitempty"`
	Report    json.RawMessage `json:"report,omitempty"`
	Message   string          `json:"message,omitempty"` // of an error
}

// Question returns the call that a request stands for.
func (r Request) Question() (q call.Question, err error) {
	q.ID, q.Kind = r.RequestID, event.ToolCall
	switch {
	case r.RequestID == "" || len(r.RequestID) > 200 || strings.ContainsFunc(r.RequestID, unicode.IsControl):
		err = fault.BadRequest("requestId must have 1 to 200 bytes, and no control character.")
	case r.Type == SnapshotRequest && r.Instruction != "":
		q.Name, q.Accept = event.GetFormSnapshot, accepting("fields", checkFields)
		q.Input = encode(Input{Instruction: r.Instruction, Document: r.Document, Query: r.Query})
	case r.Type == ExecuteRequest && r.Fields != nil:
		q.Name, q.Accept = event.ExecuteFormActions, accepting("report", checkReport)
		q.Input = encode(Input{Actions: r.Actions, Fields: r.Fields})
		err = checkActions(q.Input)
	default:
		err = fault.BadRequest("request must be a snapshot_request with an instruction, or an execute_request with actions and fields.")
	}
	return q, err
}

// RequestOf returns the request that a call stands for, if it is one of the browser's.
func RequestOf(c event.CallRequested) (r Request, ok bool) {
	r.RequestID, r.Type = c.ID, map[string]string{event.GetFormSnapshot: SnapshotRequest, event.ExecuteFormActions: ExecuteRequest}[c.Name]
	return r, r.Type != "" && json.Unmarshal(c.Input, &r.Input) == nil
}

func (r Request) responseType() string { return strings.Replace(r.Type, "_request", "_response", 1) }

// Check reports a response that could answer no request.
func (r Response) Check() error {
	var err error
	switch {
	case r.RequestID == "":
		return fault.BadRequest("The response has no requestId.")
	case r.Type == "snapshot_response":
		err = checkFields(r.Fields)
	case r.Type == "execute_response":
		err = checkReport(r.Report)
	case r.Type != errorResponse || r.Message == "":
		return fault.BadRequest("response must be a snapshot_response, an execute_response, or an error_response with a message.")
	}
	if err != nil {
		return fault.BadRequest("The %s is not valid: %v.", r.Type, err)
	}
	return nil
}

// Answer returns a checked response as the answer to a request. If it is of
// the wrong kind, both the answer and the error say so.
func (r Response) Answer(to Request) (event.Answer, error) {
	switch r.Type {
	case errorResponse:
		return event.Answer{Error: r.Message}, nil
	case to.responseType():
		return event.Answer{Output: r.result(to)}, nil
	}
	err := fault.BadRequest("The page sent a %s for a %s.", r.Type, to.Type)
	return event.Answer{Error: err.Error()}, err
}

func (r Response) result(of Request) json.RawMessage {
	if of.Type == SnapshotRequest {
		return r.Fields
	}
	return r.Report
}

// encode is for values that are known to be encodable. It leaves "<" as it is, for the model to read.
func encode(v any) json.RawMessage {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v)
	return bytes.TrimSpace(buf.Bytes())
}
