package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/berth/berth/event"

	"github.com/berth/berth/internal/base/safejson"
)

// Object is a JSON object under construction.
type Object = map[string]any

// JSON encodes a value that is known to be encodable.
func JSON(v any) json.RawMessage {
	b, _ := json.Marshal(v)
	return b
}

// RPC speaks JSON-RPC 2.0 with a CLI, one call at a time.
type RPC struct {
	*Process
	lastID int
}

// A Message is a JSON-RPC request, notification or response.
type Message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

// Answers reports whether m is the response to request.
func (m Message) Answers(request Message) bool {
	return m.Method == "" && request.ID != nil && string(m.ID) == string(request.ID)
}

// An rpcError is a CLI's refusal of a request.
type rpcError struct {
	Code    int             `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

func (e *rpcError) Error() string {
	var data struct{ Details string }
	if safejson.Unmarshal(e.Data, &data) == nil && data.Details != "" {
		return e.Message + ": " + data.Details
	}
	return e.Message
}

// RefusalCode returns the code with which a CLI has refused a request, or 0 for any other error.
func RefusalCode(err error) int {
	if refusal, ok := errors.AsType[*rpcError](err); ok {
		return refusal.Code
	}
	return 0
}

// Request returns a request with a new id.
func (r *RPC) Request(method string, params any) Message {
	r.lastID++
	return Message{Version: "2.0", ID: json.RawMessage(strconv.Itoa(r.lastID)), Method: method, Params: JSON(params)}
}

// Notify sends a notification.
func (r *RPC) Notify(method string, params any) {
	r.Send(Message{Version: "2.0", Method: method, Params: JSON(params)})
}

// Reply answers a request of the CLI's.
func (r *RPC) Reply(request Message, result any) {
	r.Send(Message{Version: "2.0", ID: request.ID, Result: JSON(result)})
}

// Refuse answers a request of the CLI's that berth does not know.
func (r *RPC) Refuse(request Message) {
	r.Send(Message{Version: "2.0", ID: request.ID, Error: &rpcError{Code: -32601, Message: "berth does not support " + request.Method}})
}

// RefuseWhileIdle has the requests that come between exchanges refused, and not dropped.
func (r *RPC) RefuseWhileIdle() {
	r.locked(func() {
		r.idle = func(line []byte) {
			var m Message
			if safejson.Unmarshal(line, &m) == nil && m.Method != "" && m.ID != nil {
				r.Refuse(m)
			}
		}
	})
}

// Watch shows f the parameters of each notification of one method, between calls too, before any other handler sees it.
func (r *RPC) Watch(method string, f func(params json.RawMessage)) {
	quoted := JSON(method)
	r.locked(func() {
		r.watch = func(line []byte) {
			var m Message
			if bytes.Contains(line, quoted) && safejson.Unmarshal(line, &m) == nil && m.Method == method {
				f(m.Params)
			}
		}
	})
}

// Call makes a request and decodes its result. Notifications that come before
// the response are dropped.
func (r *RPC) Call(ctx context.Context, method string, params, result any) error {
	request := r.Request(method, params)
	return r.Exchange(ctx, Exchange{Request: request, Handle: r.Handler(func(event.Data) {}, func(Message) bool { return false }, func(m Message) (bool, error) {
		switch {
		case !m.Answers(request):
			return false, nil
		case m.Error != nil:
			return true, m.Error
		case result == nil || m.Result == nil:
			return true, nil
		}
		return true, safejson.Unmarshal(m.Result, result)
	})})
}

// Handler adapts handle, which takes notifications and responses, to an
// [Exchange]. A request from the CLI that serve does not take is refused at
// once, with a notice, so that it never waits for an answer that will not come.
func (r *RPC) Handler(emit func(event.Data), serve func(Message) bool, handle func(Message) (bool, error)) func([]byte) (bool, error) {
	return func(line []byte) (bool, error) {
		var m Message
		switch err := safejson.Unmarshal(line, &m); {
		case err != nil, m.Method == "" && m.ID == nil:
			r.Ignore(line)
		case m.Method == "" || m.ID == nil:
			return handle(m)
		case !serve(m):
			r.Refuse(m)
			emit(Unsupported(r.name, m.Method))
		}
		return false, nil
	}
}
