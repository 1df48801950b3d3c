package cloudtest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/smithy-go/eventstream"
)

// FramesType is the media type of AWS's event stream.
const FramesType = "application/vnd.amazon.eventstream"

func (c call) bedrock() {
	c.w.Header().Set("X-Amzn-Requestid", "bedrock-id")
	_, model, _ := strings.Cut(c.PathValue("model"), ".anthropic.")
	switch problem := c.checkClaude("bedrock-2023-05-31", "", "model", "stream"); {
	case !IsSigned(c.Request, c.body):
		c.throw(http.StatusForbidden, "InvalidSignatureException", "The signature does not match.")
	case model == "":
		c.throw(http.StatusBadRequest, "ValidationException", "The provided model identifier is invalid.")
	case problem != "":
		c.throw(http.StatusBadRequest, "ValidationException", problem)
	default:
		c.pass(&framer{ResponseWriter: c.w}, "/v1/messages", c.plainClaude(model))
	}
}

func (c call) throw(status int, exception, message string) {
	c.w.Header().Set("X-Amzn-Errortype", exception)
	c.w.WriteHeader(status)
	fmt.Fprintf(c.w, `{"message": %q}`, message)
}

// A framer turns server-sent events into Bedrock's frames.
type framer struct {
	http.ResponseWriter
	pending []byte
}

func (f *framer) Unwrap() http.ResponseWriter { return f.ResponseWriter }

func (f *framer) WriteHeader(status int) {
	f.Header().Set("Content-Type", FramesType)
	f.ResponseWriter.WriteHeader(status)
}

func (f *framer) Write(p []byte) (int, error) {
	f.Header().Set("Content-Type", FramesType)
	for f.pending = append(f.pending, p...); ; {
		event, rest, whole := bytes.Cut(f.pending, []byte("\n\n"))
		if !whole {
			return len(p), nil
		}
		_, data, _ := bytes.Cut(event, []byte("data: "))
		WriteChunk(f.ResponseWriter, string(data))
		f.pending = rest
	}
}

// WriteChunk writes one of Claude's events as Bedrock does.
func WriteChunk(w io.Writer, event string) {
	payload, _ := json.Marshal(map[string]any{"bytes": []byte(event), "p": "padding"})
	WriteFrame(w, string(payload), ":message-type", "event", ":event-type", "chunk")
}

// WriteFrame writes a frame, whose headers are given as names and values.
func WriteFrame(w io.Writer, payload string, headers ...string) {
	frame := eventstream.Message{Payload: []byte(payload)}
	for i := 0; i < len(headers); i += 2 {
		frame.Headers.Set(headers[i], eventstream.StringValue(headers[i+1]))
	}
	_ = eventstream.NewEncoder().Encode(w, frame)
}

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=` + awsID + `/(\d+/[\w-]+/bedrock/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$`)

// IsSigned checks a Signature Version 4 as a server does, with no code of the SDK's. A query must be in order.
func IsSigned(r *http.Request, body []byte) bool {
	match := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if match == nil || r.Header.Get("X-Amz-Security-Token") != Token {
		return false
	}
	scope, names, signature := match[1], match[2], match[3]
	header := r.Header.Clone()
	header.Set("Host", r.Host)
	header.Set("Content-Length", fmt.Sprint(len(body)))
	path := regexp.MustCompile(`[^\w/.~-]`).ReplaceAllStringFunc(r.URL.EscapedPath(), func(c string) string { return fmt.Sprintf("%%%02X", c[0]) })
	lines := []string{r.Method, path, r.URL.RawQuery}
	for name := range strings.SplitSeq(names, ";") {
		lines = append(lines, name+":"+strings.Join(strings.Fields(strings.Join(header.Values(name), ",")), " "))
	}
	canonical := strings.Join(append(lines, "", names, fmt.Sprintf("%x", sha256.Sum256(body))), "\n")
	signed := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4" + awsSecret)
	for _, part := range append(strings.Split(scope, "/"), signed) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return hex.EncodeToString(key) == signature
}
