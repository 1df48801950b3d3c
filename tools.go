package berth

import (
	"bytes"
	"encoding/json"
)

// Tools are what an agent has besides its CLI's own.
type Tools struct {
	Browser   *Browser     `json:"browser,omitempty"`
	Client    []ClientTool `json:"client,omitzero" required:"false"`
	MCP       []MCPServer  `json:"mcp,omitzero" required:"false"`
	Shell     *bool        `json:"shell,omitempty" doc:"false makes an agent with no commands and no edits."`
	WebMCP    *bool        `json:"webmcp,omitempty" doc:"true lets the user's page add client tools, with a chat token."`
	Services  *bool        `json:"services,omitempty" doc:"false keeps the agent from adding, restarting and reading services."`
	Questions *bool        `json:"questions,omitempty" doc:"true lets the agent ask the user questions, and wait for the answers."`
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
