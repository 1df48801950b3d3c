package model

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/berth/berth/internal/base/pace"
)

const (
	relayBuffer = 32 << 10
	maxEvent    = 64 << 20
	maxOpening  = 16 // events that are buffered before a reply's first output
)

// errHungUp means that the CLI has stopped reading, which is not a failure.
var errHungUp = errors.New("the CLI has hung up")

// relay forwards a reply, and records how it ends. If the provider fails before any output, w is untouched and relay
// returns the refusal. Once the CLI has part of the reply, only the CLI can retry.
func (c *call) relay(ctx context.Context, w http.ResponseWriter, resp *http.Response) *refusal {
	body, isStream, refused := c.open(resp)
	if refused != nil && ctx.Err() == nil {
		return refused
	}
	cost := &meter{stream: isStream}
	if c.tally.reply = cost; refused != nil {
		return refused
	}
	p := &pipe{from: pace.Reader(io.TeeReader(body, cost)), control: http.NewResponseController(w), progress: func() {
		c.tally.publish()
		c.Progress()
	}}
	begin := func() {
		c.conclude(nil)
		c.tally.FirstByte = time.Since(c.tally.Began)
		c.tally.publish()
		copyHeaders(w.Header(), resp.Header, replyHeaders)
		p.to = bufio.NewWriterSize(w, relayBuffer)
	}
	var err error
	if cost.stream {
		events := bufio.NewScanner(p)
		events.Buffer(make([]byte, relayBuffer), maxEvent)
		events.Split(splitEvents)
		opening, refused := c.awaitOutput(events, cost)
		if refused != nil {
			c.charge()
			return refused
		}
		begin()
		err = c.relayEvents(p, opening, events, cost)
	} else if refused := c.relayWhole(p, begin, cost); refused != nil {
		c.charge()
		return refused
	}
	if p.flush() != nil || err == nil {
		return nil
	}
	if ctx.Err() != nil {
		panic(http.ErrAbortHandler)
	}
	if !cost.failed {
		c.conclude(c.cutOff(err))
	}
	if !cost.stream || c.retryEvent == "" {
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(w, c.retryEvent)
	return nil
}

var eventStart = regexp.MustCompile(`^\s*(data|event|id|retry)?:`)

// open returns a reply's body, and whether that is a stream of events. It refuses what is no model's reply, such as
// a proxy's page for signing in, or an error that has the status 200.
func (c *call) open(resp *http.Response) (_ io.Reader, isStream bool, _ *refusal) {
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	if mediaType == "text/event-stream" {
		return resp.Body, true, nil
	}
	body := bufio.NewReader(resp.Body)
	if start, _ := body.Peek(len("event:")); eventStart.Match(start) {
		return body, true, nil
	}
	whole, err := io.ReadAll(io.LimitReader(body, maxMeteredLine))
	switch failure := gjson.GetBytes(whole, "error"); {
	case err != nil:
		return nil, false, c.cutOff(err)
	case failure.IsObject():
		return nil, false, c.newEndReader().failure(whole, []byte(failure.Raw)).refused
	case gjson.ValidBytes(whole) && (!c.wantsStream() || bytes.Contains(whole, []byte(`"usage`))): // Some servers cannot stream.
		return bytes.NewReader(whole), false, nil
	}
	return nil, false, &refusal{code: CodeUnavailable, what: "answered 200 with no reply of a model's", message: fmt.Sprintf("its type is %.40q. Check the provider's URL", mediaType)}
}

// relayWhole forwards a reply that is no stream, unless it has ended with no output. Only in Chat Completions is the agent's
// own work done so, and the ending read.
func (c *call) relayWhole(p *pipe, begin func(), cost *meter) *refusal {
	reply, _ := io.ReadAll(p) // It is in memory.
	end, ended := ending{}, false
	if c.protocol == completions {
		end, ended = c.newEndReader().read(bytes.TrimSpace(reply))
	}
	if cost.failed = end.failed; end.failed || end.refused != nil && !parseChunk(reply).hasOutput() {
		return end.refused
	}
	if begin(); ended {
		c.noteEnding(end)
		reply = end.event
	}
	c.tally.whole = true
	_, _ = p.Write(reply) // The flush reports a failure.
	return nil
}

// noteEnding records the first ending of a reply that the provider has not failed.
func (c *call) noteEnding(end ending) {
	if end.refused != nil {
		c.conclude(end.refused)
	}
	if !c.isAside() {
		c.countCut(end.refused != nil && end.refused.finish != "")
	}
}

func (c *call) cutOff(err error) *refusal {
	return &refusal{code: CodeUnavailable, what: "sent a reply that was cut off", message: c.redact(err.Error())}
}

// awaitOutput reads and returns the events up to the model's first output. Providers often answer 200 and only then report
// a rate limit, an overload or a blocked prompt.
func (c *call) awaitOutput(events *bufio.Scanner, cost *meter) (opening [][]byte, _ *refusal) {
	ends := c.newEndReader()
	for len(opening) < maxOpening {
		if !events.Scan() {
			if c.last { // The CLI asks again, a few times.
				break
			}
			return nil, c.cutOff(cmp.Or(events.Err(), io.ErrUnexpectedEOF))
		}
		raw := bytes.Clone(events.Bytes())
		if opening = append(opening, raw); c.hasOutput(raw) {
			cost.begun = true
			break
		}
		if end, ok := ends.read(raw); ok {
			if r := end.refused; r != nil && (r.temporary || r.finish != "") {
				cost.failed = end.failed
				return nil, r
			}
			break
		}
	}
	return opening, nil
}

// relayEvents forwards whole events, first opening and then rest. It fails if the provider's final event is missing, since
// an intermediate proxy can turn a truncated stream into a clean EOF.
func (c *call) relayEvents(p *pipe, opening [][]byte, rest *bufio.Scanner, cost *meter) error {
	ends := c.newEndReader()
	counted := false
	for len(opening) > 0 || rest.Scan() {
		raw := rest.Bytes()
		if len(opening) > 0 {
			raw, opening = opening[0], opening[1:]
		}
		if end, ok := ends.read(raw); ok {
			// Record it before the CLI sees it, and perhaps ends the turn.
			if !counted && !end.failed {
				c.noteEnding(end)
				counted = true
			} else if end.refused != nil {
				c.conclude(end.refused)
			}
			// Turn the error into a broken stream, which every CLI retries. Claude Code gives up at an overload, and Gemini CLI may miss an error.
			if cost.failed = end.failed; end.failed && (end.refused.temporary || c.retryEvent != "") {
				return io.ErrUnexpectedEOF
			}
			if raw, c.tally.whole = end.event, c.tally.whole || end.last || end.beforeUsage; end.beforeUsage {
				p.hold() // A CLI that has the finish reason may hang up, and the usage would be lost.
			} else if end.last && c.endsAtEvent {
				_ = p.flush()    // What came before must not wait for the database.
				c.finishRecord() // The CLI's next call must be admitted with this one counted.
				p.held = false
			}
		} else if c.hidesUsage && parseChunk(eventData(raw)).isOnlyUsage() {
			continue
		}
		_, _ = p.Write(raw) // The next read reports a failure.
	}
	if c.tally.whole {
		c.finishRecord()
		p.held = false
		return nil
	}
	return cmp.Or(rest.Err(), io.ErrUnexpectedEOF)
}

// A pipe reads from the provider and writes to the CLI. It flushes its output before each read.
type pipe struct {
	from     io.Reader
	progress func()
	to       *bufio.Writer // nil until forwarding starts
	control  *http.ResponseController
	held     bool // Nothing is flushed.
}

// hold flushes what has been written, and keeps back what follows.
func (p *pipe) hold() {
	_ = p.flush() // A later one reports the failure.
	p.held = true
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
	if p.to != nil && !p.held && (p.to.Flush() != nil || p.control.Flush() != nil) {
		return errHungUp
	}
	return nil
}

// splitEvents is a [bufio.SplitFunc] for server-sent events. A final event with no blank line after it is kept only if it is complete.
func splitEvents(data []byte, atEOF bool) (size int, event []byte, _ error) {
	for line := range bytes.Lines(data) {
		if size += len(line); string(line) == "\n" || string(line) == "\r\n" {
			return size, data[:size], nil
		}
	}
	if atEOF && (json.Valid(eventData(data)) || isDone(eventData(data))) {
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
