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
	snapshotDescription = "List the form fields of the web page that the user has open, with their ids, labels, options and current values. " +
		"Call this before executeFormActions, and again if the page may have changed."
	executeDescription = `Act on the user's page, in order: "fill" a text field, "select" an option of a select or a radio group, or "click" a checkbox or a button that you were told of. ` +
		`For a field that is "multiple", the value may be a JSON array of options. ` +
		`Use the fieldIds of getFormSnapshot, and leave "fields" out. The report has a warning for each action that was skipped.`
)

// A page is the user's web page, reached through the relay.
type page struct {
	mu     sync.Mutex
	fields map[string]json.RawMessage // of the last snapshot, by id
}

func addBrowserTools(server *mcp.Server) {
	p := new(page)
	add(server, &mcp.Tool{
		Name: event.GetFormSnapshot, Description: snapshotDescription, InputSchema: json.RawMessage(`{"type": "object", "properties": {}}`),
	}, p.snapshot)
	add(server, &mcp.Tool{Name: event.ExecuteFormActions, Description: executeDescription, InputSchema: json.RawMessage(relay.ExecuteSchema)}, p.execute)
}

func (p *page) snapshot(ctx context.Context, _ json.RawMessage) (*mcp.CallToolResult, error) {
	response, err := dispatch(ctx, relay.SnapshotRequest, relay.Input{Instruction: "snapshot"})
	if err != nil {
		return nil, err
	}
	var fields []json.RawMessage
	_ = json.Unmarshal(response.Fields, &fields) // dispatch has checked them.
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fields = make(map[string]json.RawMessage)
	for _, field := range fields {
		var named struct{ FieldID string }
		_ = json.Unmarshal(field, &named)
		p.fields[named.FieldID] = field
	}
	return jsonResult(fmt.Appendf(nil, `{"fields":%s}`, response.Fields)), nil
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
