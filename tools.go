package berth

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/berth/berth/event"
)

// Tools are what an agent has besides its CLI's own.
type Tools struct {
	Browser *Browser     `json:"browser,omitempty"`
	Client  []ClientTool `json:"client,omitzero" required:"false"`
	MCP     []MCPServer  `json:"mcp,omitzero" required:"false"`
	Shell   *bool        `json:"shell,omitempty" doc:"false makes an agent with no commands and no edits."`
}

// Browser lets the agent read and fill forms in the user's page. The zero
// value uses berth's own relay. In JSON it may be written as true or false.
type Browser struct {
	RelayURL *string `json:"relay_url,omitempty"` // of an outside relay; each turn must then bring its pair
	Off      bool    `json:"-"`                   // overrules a named agent
}

type plainBrowser Browser

// MarshalJSON implements [json.Marshaler].
func (b Browser) MarshalJSON() ([]byte, error) {
	if b.Off {
		return []byte("false"), nil
	}
	return json.Marshal(plainBrowser(b))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (b *Browser) UnmarshalJSON(text []byte) error {
	if *b = (Browser{Off: bytes.Equal(text, []byte("false"))}); b.Off || bytes.Equal(text, []byte("true")) {
		return nil
	}
	return json.Unmarshal(text, (*plainBrowser)(b))
}

// A ClientTool is a function of the app's. Each use is a call, for [Chat.Answer].
type ClientTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty" doc:"A JSON Schema of type object. Input that does not fit it never becomes a call."`
}

// An MCPServer offers tools: on the stdio of a command in the sandbox, or at a URL.
type MCPServer struct {
	Name    string            `json:"name"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty" doc:"Of a server on streamable HTTP."`
	Headers map[string]string `json:"headers,omitempty" doc:"The gateway adds them. The sandbox never sees them."`
}

// Approvals says when commands and edits wait for an answer.
type Approvals string

// The settings of approvals.
const (
	Never  Approvals = "never"
	Always Approvals = "always"
)

// PendingCalls are the calls that wait for an answer.
type PendingCalls struct {
	Calls   []event.Event `json:"calls" doc:"Their call.requested events, oldest first."`
	LastSeq int64         `json:"last_seq" doc:"Later calls are in the events after this one."`
}

// Calls returns the calls that wait for an answer.
func (c *Chat) Calls(ctx context.Context) (PendingCalls, error) {
	var pending PendingCalls
	err := c.client.call(ctx, http.MethodGet, c.path("/calls"), nil, &pending)
	return pending, err
}

// Answer answers a call, and returns the answer that holds, which is the first.
// A call that has ended with none gives an [*Error] with the code "call_ended".
func (c *Chat) Answer(ctx context.Context, id string, answer event.Answer) (event.Answer, error) {
	var first event.Answer
	err := c.client.call(ctx, http.MethodPost, c.path("/calls/"+url.PathEscape(id)), answer, &first)
	return first, err
}
