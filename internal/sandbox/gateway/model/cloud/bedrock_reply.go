package cloud

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"
)

func (b *bedrock) accept(c *call, resp *http.Response) error {
	switch {
	case strings.HasPrefix(resp.Header.Get("Content-Type"), "application/vnd.amazon.eventstream"):
		replaceBody(resp, eventStream, newStream(resp.Body, c.nextFrame))
	case c.counts:
		defer resp.Body.Close()
		var count struct{ InputTokens int64 }
		if err := json.NewDecoder(io.LimitReader(resp.Body, maxErrorBody)).Decode(&count); err != nil {
			return fmt.Errorf("read Bedrock's count of tokens: %w", err)
		}
		replaceBody(resp, "application/json", io.NopCloser(strings.NewReader(fmt.Sprintf(`{"input_tokens":%d}`, count.InputTokens))))
	}
	return nil
}

// nextFrame turns the first frame of AWS's event stream, which begins with its own length, into a server-sent event.
func (c *call) nextFrame(data []byte, atEOF bool) (size int, event []byte, _ error) {
	if len(data) < 4 || int64(len(data)) < int64(binary.BigEndian.Uint32(data)) {
		if atEOF {
			return 0, nil, io.ErrUnexpectedEOF
		}
		return 0, nil, nil
	}
	size = int(binary.BigEndian.Uint32(data))
	frame, err := eventstream.NewDecoder().Decode(bytes.NewReader(data[:size]), nil)
	if err == nil {
		event, err = c.readFrame(frame)
	}
	if err != nil {
		return 0, nil, fmt.Errorf("read Bedrock's event stream: %w", err)
	}
	return size, event, nil
}

func (c *call) readFrame(frame eventstream.Message) (event []byte, _ error) {
	header := func(name string) string {
		if value := frame.Headers.Get(name); value != nil {
			return value.String()
		}
		return ""
	}
	switch header(eventstream.MessageTypeHeader) {
	case eventstream.ExceptionMessageType:
		return bedrockFailure(http.StatusInternalServerError, header(eventstream.ExceptionTypeHeader), awsMessage(frame.Payload)).event(c), nil
	case eventstream.ErrorMessageType:
		return bedrockFailure(http.StatusInternalServerError, header(eventstream.ErrorCodeHeader), header(eventstream.ErrorMessageHeader)).event(c), nil
	}
	if header(eventstream.EventTypeHeader) != "chunk" {
		return nil, nil
	}
	var chunk struct{ Bytes []byte }
	if err := json.Unmarshal(frame.Payload, &chunk); err != nil {
		return nil, err
	}
	return newEvent(gjson.GetBytes(chunk.Bytes, "type").Str, chunk.Bytes), nil
}

func (b *bedrock) explain(status int, header http.Header, body []byte) *failure {
	name, _, _ := strings.Cut(cmp.Or(header.Get("X-Amzn-Errortype"), gjson.GetBytes(body, "__type").Str), ":")
	return bedrockFailure(status, name[strings.LastIndex(name, "#")+1:], awsMessage(body))
}

func awsMessage(body []byte) string {
	var e struct {
		Message, OriginalMessage string
		Error                    struct{ Message string }
	}
	_ = json.Unmarshal(body, &e) // A proxy's page has no message.
	return cmp.Or(e.Message, e.OriginalMessage, e.Error.Message)
}

// exceptions has the plain API's status for Bedrock's exceptions. In a stream they come with none, and in lower case.
var exceptions = map[string]int{
	"validationexception":           http.StatusBadRequest,
	"expiredtokenexception":         http.StatusUnauthorized,
	"unrecognizedclientexception":   http.StatusUnauthorized,
	"accessdeniedexception":         http.StatusForbidden,
	"resourcenotfoundexception":     http.StatusNotFound,
	"throttlingexception":           http.StatusTooManyRequests,
	"servicequotaexceededexception": http.StatusTooManyRequests,
	"modelerrorexception":           http.StatusInternalServerError,
	"modelstreamerrorexception":     http.StatusInternalServerError,
	"modelnotreadyexception":        http.StatusServiceUnavailable,
	"serviceunavailableexception":   http.StatusServiceUnavailable,
	"modeltimeoutexception":         http.StatusGatewayTimeout,
}

// badModelID matches the messages in which Bedrock takes a model that it does not serve for a fault of the request.
var badModelID = regexp.MustCompile(`model identifier is invalid|with on-demand throughput isn.t supported`)

func bedrockFailure(status int, exception, message string) *failure {
	f := &failure{status: cmp.Or(exceptions[strings.ToLower(exception)], status), message: cmp.Or(message, exception)}
	if badModelID.MatchString(message) {
		f.status = http.StatusNotFound
	}
	return f
}
