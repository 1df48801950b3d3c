package mcpserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/sandbox"
)

const (
	snapshotDescription = "List the form fields of the web page that the user has open, with their ids, labels, options and current values, " +
		`and the buttons and tabs that lead on, which have "widget": "button" or "tab". Call this before executeFormActions, and again if the page may have changed. ` +
		`A field with "optionCount" has more options than are listed: search them with "query". ` +
		`A large form comes in parts: search it, or fill one part and call again with its "next_offset" as "offset".`
	snapshotSchema = `{"type": "object", "properties": {
		"query": {"type": "string", "description": "Lists only the fields that have this text in their label or their options."},
		"offset": {"type": "integer", "minimum": 0}}}`
	executeDescription = `Act on the user's page, in order: "fill" a field with a value, "select" an option, or "click" a checkbox, a button or a tab. ` +
		`One action opens a combobox or a date picker, searches and picks; if no option fits, its warning lists those that were found. ` +
		`Always write a number as 1234.5 and a date as 2030-01-02, whatever the page shows. For a field that is "multiple", the value may be a JSON array. ` +
		`Use the fieldIds of getFormSnapshot, and leave "fields" out. The report has a warning for each action that was skipped, each field's value and validation messages, ` +
		`and in "newFields" those that have appeared. The user presses any button that is not listed, such as Submit.`
)

// maxSnapshot is the most bytes of fields in one result. Codex shows its model each result twice, once escaped, and cuts
// that at 40,000.
const maxSnapshot = 16_000

// A page is the user's web page, reached through the relay.
type page struct {
	mu     sync.Mutex
	query  string                     // of the last snapshot
	last   []json.RawMessage          // its fields
	fields map[string]json.RawMessage // by id: those of the last whole snapshot, and of searches since
}

func addBrowserTools(server *mcp.Server) {
	p := &page{fields: make(map[string]json.RawMessage)}
	add(server, &mcp.Tool{Name: event.GetFormSnapshot, Description: snapshotDescription, InputSchema: json.RawMessage(snapshotSchema)}, p.snapshot)
	add(server, &mcp.Tool{Name: event.ExecuteFormActions, Description: executeDescription, InputSchema: json.RawMessage(relay.ExecuteSchema)}, p.execute)
}

func (p *page) snapshot(ctx context.Context, arguments json.RawMessage) (*mcp.CallToolResult, error) {
	var input struct {
		Query  string
		Offset uint
	}
	if err := json.Unmarshal(arguments, &input); err != nil {
		return nil, err
	}
	fields := p.cached(input.Query)
	if input.Offset == 0 || fields == nil { // Later parts come from the same snapshot, so that they fit together.
		response, err := dispatch(ctx, relay.SnapshotRequest, relay.Input{Instruction: "snapshot", Query: input.Query})
		if err != nil {
			return nil, err
		}
		fields = nil
		_ = json.Unmarshal(response.Fields, &fields) // dispatch has checked them.
		p.remember(input.Query, fields)
	}
	return jsonResult(fieldsFrom(fields, int(min(input.Offset, uint(len(fields)))))), nil
}

func (p *page) cached(query string) []json.RawMessage {
	p.mu.Lock()
	defer p.mu.Unlock()
	if query != p.query {
		return nil
	}
	return p.last
}

func (p *page) remember(query string, fields []json.RawMessage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.query, p.last = query, fields; query == "" {
		clear(p.fields)
	}
	for _, field := range fields {
		var named struct{ FieldID string }
		_ = json.Unmarshal(field, &named)
		p.fields[named.FieldID] = field
	}
}

// fieldsFrom returns a result with the fields from offset on that fit in it, and at least one.
func fieldsFrom(fields []json.RawMessage, offset int) []byte {
	var list []byte
	for i, field := range fields[offset:] {
		if i > 0 && len(list)+len(field) > maxSnapshot {
			return fmt.Appendf(nil, `{"total":%d,"next_offset":%d,"fields":[%s]}`, len(fields), offset+i, list)
		}
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, field...)
	}
	return fmt.Appendf(nil, `{"fields":[%s]}`, list)
}

func (p *page) execute(ctx context.Context, arguments json.RawMessage) (*mcp.CallToolResult, error) {
	var input relay.Input
	if err := json.Unmarshal(arguments, &input); err != nil {
		return nil, err
	}
	if input.Fields == nil || string(input.Fields) == "null" {
		input.Fields = p.targets(input.Actions)
	}
	response, err := dispatch(ctx, relay.ExecuteRequest, input)
	if err != nil {
		return nil, err
	}
	return jsonResult(response.Report), nil
}

// targets returns the fields that actions name. The relay requires them, and a model need not echo them.
func (p *page) targets(actions json.RawMessage) json.RawMessage {
	var list []relay.Action
	_ = json.Unmarshal(actions, &list) // dispatch says what is wrong with them.
	p.mu.Lock()
	defer p.mu.Unlock()
	fields, taken := []json.RawMessage{}, make(map[string]bool)
	for _, a := range list {
		if field := p.fields[a.FieldID]; field != nil && !taken[a.FieldID] {
			fields, taken[a.FieldID] = append(fields, field), true
		}
	}
	text, _ := json.Marshal(fields)
	return text
}

func dispatch(ctx context.Context, kind string, input relay.Input) (relay.Response, error) {
	request := relay.Request{Type: kind, RequestID: uuid.NewString(), Input: input}
	if err := relay.CheckEnv(os.Getenv); err != nil {
		return relay.Response{}, err
	}
	if _, err := request.Question(); err != nil {
		return relay.Response{}, err
	}
	address := strings.TrimRight(strings.TrimSpace(os.Getenv(relay.URLVar)), "/")
	body := relay.Post{Type: relay.Dispatch, Pair: relay.Pair{SessionID: os.Getenv(relay.SessionVar), Token: os.Getenv(relay.TokenVar)}, Request: &request}
	if address != sandbox.GatewayURL+sandbox.RelayPath { // Only berth's own relay can wait for a person.
		body.TimeoutMs = new(relay.MaxTimeoutMs)
	}
	var reply relay.Reply
	if err := post(ctx, relayClient(), address, extraHeaders(), body, &reply); err != nil {
		return relay.Response{}, fmt.Errorf("the relay cannot be reached: %w", err)
	}
	if reply.Response == nil {
		return relay.Response{}, fmt.Errorf("[%s] %s", reply.ErrorCode, reply.Message)
	}
	if err := reply.Response.Check(); err != nil {
		return relay.Response{}, err
	}
	if answer, _ := reply.Response.Answer(request); answer.Error != "" {
		return relay.Response{}, fmt.Errorf("[INVALID_RESPONSE] %s", answer.Error)
	}
	return *reply.Response, nil
}

// extraHeaders returns the headers that an external relay requires, such as for authentication.
func extraHeaders() http.Header {
	var values map[string]string
	_ = json.Unmarshal([]byte(os.Getenv(relay.HeadersVar)), &values)
	header := make(http.Header)
	for name, value := range values {
		header.Set(name, value)
	}
	return header
}

// relayClient goes through the gateway, even to an address that looks local: the relay is never in the sandbox.
var relayClient = sync.OnceValue(func() *http.Client {
	proxy, _ := url.Parse(sandbox.GatewayURL)
	transport := &http.Transport{Proxy: func(r *http.Request) (*url.URL, error) {
		if r.URL.Host == proxy.Host {
			return nil, nil
		}
		return proxy, nil
	}}
	roots := x509.NewCertPool()
	if pem, _ := os.ReadFile(sandbox.CABundlePath); roots.AppendCertsFromPEM(pem) {
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &http.Client{Transport: transport}
})
