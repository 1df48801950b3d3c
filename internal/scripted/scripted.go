// Package scripted stands in for the streaming APIs of OpenAI, Google and
// Anthropic. A keyword in the latest user message picks the reply; see
// docs/scripted-model.md.
package scripted

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/berth/berth/internal/sandbox/gateway/model"
)

const (
	maxRequest        = 64 << 20
	overloadedMessage = "scripted overload"
)

// Model is an HTTP handler for all three APIs. The zero value is ready to use.
type Model struct {
	// Observe, if set, is shown each request before it is answered.
	Observe func(r *http.Request, body []byte)
	// BeforeCut, if set, runs before a CUT drops its connection, which it may hold up.
	BeforeCut func(context.Context)
	// Context is the most tokens that a request may have, at four bytes of text to a token. Zero is a million.
	Context int

	mu       sync.Mutex
	failures map[string]int // in a row, by prompt
}

type object = map[string]any

// A request is a parsed call to one provider's API.
type request interface {
	history() []message
	// effort returns how hard the model is asked to think, as the provider has it.
	effort() string
	// planCall returns the use of whichever tool for to-do lists it offers.
	planCall([]todo) *call
	stream(s *stream, r reply)
	// overloaded ends a stream with the provider's error.
	overloaded(s *stream)
	// overflow answers a request that has more tokens than the limit.
	overflow(w http.ResponseWriter, tokens, limit int)
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	if m.Observe != nil {
		m.Observe(r, body)
	}
	var req request
	var provider *model.API
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/responses"):
		req, provider = new(openAIRequest), model.OpenAI
	case strings.HasSuffix(path, "/chat/completions"):
		req, provider = new(completionsRequest), model.OpenAI
	case strings.HasSuffix(path, ":streamGenerateContent"):
		req, provider = new(googleRequest), model.Google
	case strings.HasSuffix(path, "/messages"):
		req, provider = new(anthropicRequest), model.Anthropic
	case strings.HasSuffix(path, ":generateContent"):
		writeJSON(w, http.StatusOK, googleHelperReply())
		return
	case strings.HasSuffix(path, ":countTokens"), strings.HasSuffix(path, "/count_tokens"):
		writeJSON(w, http.StatusOK, object{"totalTokens": 100, "input_tokens": 100})
		return
	default:
		writeError(w, http.StatusNotFound, "the scripted model has no route "+path)
		return
	}
	if err := json.Unmarshal(body, req); err != nil {
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	switch tokens, problem := inspect(provider, body); {
	case problem != "":
		writeError(w, http.StatusBadRequest, problem)
		return
	case tokens > cmp.Or(m.Context, defaultContext):
		req.overflow(w, tokens, cmp.Or(m.Context, defaultContext))
		return
	}
	reply := m.script(req, bytes.Contains(body, []byte(appBuilder)))
	if reply.todos != nil {
		reply.call = req.planCall(reply.todos)
	}
	if reply.status != 0 {
		if w.Header().Set("Retry-After", "0"); reply.final {
			w.Header().Set("X-Should-Retry", "false")
		}
		message := fmt.Sprint("scripted ", reply.status)
		if reply.status == http.StatusTooManyRequests {
			message += ". Please retry in 1ms." // Google's words, which Gemini CLI heeds
		}
		writeError(w, reply.status, message)
		return
	}
	s := newStream(r.Context(), w)
	s.beforeCut = m.BeforeCut
	s.wait(reply.silence)
	req.stream(s, reply)
	if reply.fail {
		s.stopped = false
		req.overloaded(s)
	}
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}

// writeError sends one object with the fields that each provider's SDK reads.
func writeError(w http.ResponseWriter, status int, message string) {
	kind, name := "api_error", "INTERNAL"
	switch status {
	case http.StatusBadRequest:
		kind, name = "invalid_request_error", "INVALID_ARGUMENT"
	case http.StatusUnauthorized:
		kind, name = "authentication_error", "UNAUTHENTICATED"
	case http.StatusTooManyRequests:
		kind, name = "rate_limit_error", "RESOURCE_EXHAUSTED"
	}
	writeJSON(w, status, object{"type": "error", "error": object{"type": kind, "code": status, "status": name, "message": message}})
}

func marshal(v any) string {
	b, _ := json.Marshal(v)
	return string(b)
}
