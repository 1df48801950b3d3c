package cloud

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	eventStream = "text/event-stream"
	readBuffer  = 32 << 10
	maxEvent    = 64 << 20
)

// A stream is a reply that is translated as it arrives. It holds back only an event that is not yet whole.
type stream struct {
	io.Closer
	scanner *bufio.Scanner
	unread  []byte
}

// newStream translates a body with next, whose token is what the first event of its data becomes.
func newStream(body io.ReadCloser, next bufio.SplitFunc) *stream {
	s := &stream{Closer: body, scanner: bufio.NewScanner(body)}
	s.scanner.Buffer(make([]byte, readBuffer), maxEvent)
	// One read gives all the events that have come, since the gateway flushes, and may pause, after each read.
	s.scanner.Split(func(data []byte, atEOF bool) (used int, events []byte, _ error) {
		for used < len(data) {
			size, event, err := next(data[used:], atEOF)
			if err != nil && events == nil {
				return 0, nil, err
			}
			if size == 0 { // An error comes again at the next read.
				break
			}
			used, events = used+size, append(events, event...)
		}
		return used, events, nil
	})
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		if !s.scanner.Scan() {
			return 0, cmp.Or(s.scanner.Err(), io.EOF)
		}
		s.unread = s.scanner.Bytes()
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// editErrors has edit replace each server-sent event of a reply that may hold an error. It is given the event and its JSON.
func editErrors(resp *http.Response, edit func(event []byte, data gjson.Result) []byte) {
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), eventStream) {
		return
	}
	replaceBody(resp, eventStream, newStream(resp.Body, func(data []byte, atEOF bool) (int, []byte, error) {
		event := firstEvent(data, atEOF)
		if !bytes.Contains(event, []byte(`"error"`)) {
			return len(event), event, nil
		}
		return len(event), edit(event, eventData(event)), nil
	}))
}

func firstEvent(data []byte, atEOF bool) []byte {
	size := 0
	for line := range bytes.Lines(data) {
		if size += len(line); string(line) == "\n" || string(line) == "\r\n" || atEOF && size == len(data) {
			return data[:size]
		}
	}
	return nil
}

// eventData returns an event's JSON. Google sends an error bare.
func eventData(event []byte) gjson.Result {
	if bytes.HasPrefix(event, []byte("{")) {
		return gjson.ParseBytes(event)
	}
	var data []byte
	for line := range bytes.Lines(event) {
		if rest, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(data, rest...)
		}
	}
	return gjson.ParseBytes(data)
}

// newEvent returns a server-sent event. In JSON a line break can only be white space.
func newEvent(name string, data []byte) []byte {
	oneLine := bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r"), nil), []byte("\n"), nil)
	return slices.Concat([]byte("event: "+name+"\ndata: "), oneLine, []byte("\n\n"))
}
