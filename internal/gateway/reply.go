package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth/internal/pace"
)

const (
	relayBuffer = 32 << 10
	maxEvent    = 64 << 20
)

// errHungUp says that the CLI has stopped reading, which is its right.
var errHungUp = errors.New("the CLI has hung up")

// relay passes on a reply, and records how it ends. Once part of it is with the CLI, only the CLI can ask again.
func (c *modelCall) relay(ctx context.Context, w http.ResponseWriter, resp *http.Response) {
	c.record(nil)
	copyHeaders(w.Header(), resp.Header, replyHeaders)
	cost := &meter{stream: strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")}
	defer c.charge(cost)
	p := &pipe{
		from: pace.Reader(io.TeeReader(resp.Body, cost)), progress: c.Progress,
		to: bufio.NewWriterSize(w, relayBuffer), control: http.NewResponseController(w),
	}
	var err error
	if cost.stream {
		err = c.relayEvents(p, cost)
	} else {
		_, err = io.Copy(p, p)
	}
	if p.flush() != nil || err == nil {
		return
	}
	if ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
	if !cost.failed {
		c.record(c.Provider.failure(codeUnavailable, "sent a reply that was cut off", err.Error()))
	}
	if !cost.stream || c.Provider.retryEvent == "" {
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(w, c.Provider.retryEvent)
}

// relayEvents passes on whole events. It fails if the provider's last is not
// among them, since a proxy on the way can turn a cut into a clean end.
func (c *modelCall) relayEvents(p *pipe, cost *meter) error {
	events := bufio.NewScanner(p)
	events.Buffer(make([]byte, relayBuffer), maxEvent)
	events.Split(splitEvents)
	whole := false
	for events.Scan() {
		event := events.Bytes()
		if end, ok := c.Provider.readEnding(event); ok {
			// Before the CLI sees it, and perhaps ends the turn.
			c.record(end.fault(c.Provider, c.key))
			// Each CLI retries a cut, while Claude Code gives up at an overload, and Gemini CLI may not see an error.
			if cost.failed = end.failed; end.failed && (end.code == codeUnavailable || c.Provider.retryEvent != "") {
				return io.ErrUnexpectedEOF
			}
			if whole = true; end.failed {
				event = []byte(redact(string(event), c.key))
			}
		}
		_, _ = p.Write(event) // The next read reports a failure.
	}
	if whole {
		return nil
	}
	return cmp.Or(events.Err(), io.ErrUnexpectedEOF)
}

// A pipe reads from the provider and writes to the CLI. It sends on all that it holds before it waits for more.
type pipe struct {
	from     io.Reader
	progress func()
	to       *bufio.Writer
	control  *http.ResponseController
}

func (p *pipe) Read(b []byte) (int, error) {
	if err := p.flush(); err != nil {
		return 0, err
	}
	defer p.progress()
	return p.from.Read(b)
}

func (p *pipe) Write(b []byte) (int, error) { return p.to.Write(b) }

func (p *pipe) flush() error {
	if p.to.Flush() != nil || p.control.Flush() != nil {
		return errHungUp
	}
	return nil
}

// splitEvents is a [bufio.SplitFunc] for server-sent events. Of what lacks its
// blank line at the end, it keeps only whole JSON.
func splitEvents(data []byte, atEOF bool) (size int, event []byte, _ error) {
	for line := range bytes.Lines(data) {
		if size += len(line); string(line) == "\n" || string(line) == "\r\n" {
			return size, data[:size], nil
		}
	}
	if atEOF && json.Valid(eventData(data)) {
		return size, slices.Concat(bytes.TrimSpace(data), []byte("\n\n")), nil
	}
	return 0, nil, nil
}

// eventData returns the JSON of an event. Google sends an error bare, as no event at all.
func eventData(event []byte) (data []byte) {
	if bytes.HasPrefix(event, []byte("{")) {
		return event
	}
	for line := range bytes.Lines(event) {
		if rest, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(data, rest...)
		}
	}
	return data
}

// An ending is the last event of a reply.
type ending struct {
	failed  bool   // It is an error, which came too late for a status.
	code    string // empty if all is well
	what    string
	message string
}

func (e ending) fault(p *Provider, key string) error {
	if e.code == "" {
		return nil
	}
	return p.failure(e.code, e.what, redact(e.message, key))
}

// readEnding reports whether event ends a reply, and how.
func (p *Provider) readEnding(event []byte) (ending, bool) {
	if !slices.ContainsFunc(p.lastWords, func(word string) bool { return bytes.Contains(event, []byte(word)) }) {
		return ending{}, false
	}
	var e struct {
		Type           string
		Error          json.RawMessage
		Response       struct{ Error json.RawMessage }
		Candidates     []struct{ FinishReason string }
		PromptFeedback struct{ BlockReason string }
	}
	data := eventData(event)
	_ = json.Unmarshal(data, &e) // Other events may use these names for other types.
	switch {
	case bytes.HasPrefix(e.Error, []byte("{")):
		return readError(e.Error), true
	case e.Type == "error":
		return readError(data), true
	case e.Type == "response.failed":
		return readError(e.Response.Error), true
	case e.PromptFeedback.BlockReason != "":
		return ending{code: codeError, what: "blocked the prompt", message: e.PromptFeedback.BlockReason}, true
	case len(e.Candidates) > 0 && e.Candidates[0].FinishReason != "":
		if reason := e.Candidates[0].FinishReason; !slices.Contains([]string{"STOP", "MAX_TOKENS", "FINISH_REASON_UNSPECIFIED"}, reason) {
			return ending{code: codeError, what: "stopped the reply", message: reason}, true
		}
		return ending{}, true
	}
	return ending{}, e.Type == "response.completed" || e.Type == "response.incomplete" || e.Type == "message_stop"
}

// errorStatus has the status for each of OpenAI's codes and Anthropic's types that is not the request's fault.
var errorStatus = map[string]int{
	"rate_limit_exceeded": 429, "slow_down": 429, "server_error": 500, "server_is_overloaded": 503,
	"rate_limit_error": 429, "api_error": 500, "timeout_error": 504, "overloaded_error": 529,
}

func readError(data []byte) ending {
	var e struct {
		Type, Message string
		Code          any // a name at OpenAI, and a status at Google
	}
	_ = json.Unmarshal(data, &e)
	name, _ := e.Code.(string)
	status, _ := e.Code.(float64)
	code := classify(cmp.Or(int(status), errorStatus[name], errorStatus[e.Type]), string(data))
	return ending{failed: true, code: code, what: "ended its reply with an error", message: cmp.Or(e.Message, name, "it gave no cause")}
}
