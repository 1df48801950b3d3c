package scripted

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/ident"
)

// completionsRequest is a call to the Chat Completions API, from any agent.
type completionsRequest struct {
	Model    string
	Messages []struct {
		Role    string
		Content content
	}
	Tools           []declaration
	Stream          bool
	ReasoningEffort string `json:"reasoning_effort"`
	Reasoning       struct{ Effort string }
	StreamOptions   struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

var (
	openingTag = regexp.MustCompile(`^\s*<([\w-]+)[^>]*>`)
	// mediaNote matches what agents say in the user's role about an image, which a tool's result cannot hold.
	mediaNote = regexp.MustCompile(`^(Attached media from tool result|Image file at path |\[image: )`)
	// wantsTitle matches the start of the instructions with which agents have a conversation named.
	wantsTitle = regexp.MustCompile(`(?i)^.{0,100}\btitle\b`)
)

func (q *completionsRequest) history() (list []message) {
	if len(q.Tools) == 0 && len(q.Messages) > 0 && q.Messages[0].Role != "user" && wantsTitle.MatchString(q.Messages[0].Content.String()) {
		return nil // The keywords in it are meant for the agent's own call.
	}
	for _, m := range q.Messages {
		switch m.Role {
		case "tool":
			list = append(list, message{m.Content.String(), true})
		case "user":
			for _, part := range m.Content.messages() {
				if !mediaNote.MatchString(part.text) {
					list = append(list, splitContext(part.text)...)
				}
			}
		}
	}
	return list
}

// splitContext parts a prompt from the tagged blocks before it, which some agents join to it.
func splitContext(text string) (list []message) {
	for tag := openingTag.FindStringSubmatch(text); tag != nil; tag = openingTag.FindStringSubmatch(text) {
		block, rest, closed := strings.Cut(text, "</"+tag[1]+">")
		if !closed || strings.TrimSpace(rest) == "" {
			break
		}
		list, text = append(list, message{text: block}), strings.TrimSpace(rest)
	}
	return append(list, message{text: text})
}

func (q *completionsRequest) effort() string { return cmp.Or(q.ReasoningEffort, q.Reasoning.Effort) }

// summarized returns, for Qwen Code's request for a summary, the tokens that the history last claimed. It takes the cost of that call for what it has saved.
func (q *completionsRequest) summarized() (tokens int) {
	if len(q.Tools) > 0 || len(q.Messages) == 0 || !strings.Contains(q.Messages[0].Content.String(), "<state_snapshot>") {
		return 0
	}
	for _, m := range q.history() {
		if match := keyword.FindStringSubmatch(m.text); match != nil && m.isPrompt() {
			tokens = cmp.Or(answer(match[1], match[2]).used, tokens)
		}
	}
	return tokens
}

func (q *completionsRequest) stream(s *stream, r reply) {
	if r.call != nil && len(q.Tools) == 0 { // It asks for a summary, and quotes a keyword.
		r = reply{words: greeting}
	}
	r.used = cmp.Or(q.summarized(), r.used)
	envelope := object{"id": ident.New("chatcmpl"), "object": "chat.completion.chunk", "created": time.Now().Unix(), "model": q.Model}
	usage := object{
		"prompt_tokens": r.inputTokens(), "completion_tokens": 10, "total_tokens": r.inputTokens() + 10,
		"prompt_tokens_details": object{"cached_tokens": 20}, "completion_tokens_details": object{"reasoning_tokens": 3},
	}
	reason := cmp.Or(map[event.FinishReason]string{event.Length: "length", event.ContentFilter: "content_filter"}[r.finish], "stop")
	var calls []object
	if r.call != nil {
		reason, calls = "tool_calls", []object{q.toolCall(r.call)}
	}
	if !q.Stream {
		var text strings.Builder
		for word := range s.words(r) {
			text.WriteString(word)
		}
		whole := object{"role": "assistant", "content": text.String(), "reasoning_content": r.thought, "tool_calls": calls}
		envelope["object"], envelope["usage"] = "chat.completion", usage
		envelope["choices"] = []object{{"index": 0, "message": whole, "finish_reason": reason}}
		if r.stop {
			s.cut()
		} else if !r.fail {
			writeJSON(s.w, http.StatusOK, envelope)
		}
		return
	}

	send := func(delta object, reason any) {
		envelope["choices"] = []object{{"index": 0, "delta": delta, "finish_reason": reason}}
		s.send(envelope)
	}
	send(object{"role": "assistant", "content": ""}, nil)
	if r.thought != "" {
		send(object{"reasoning_content": r.thought}, nil)
	}
	for word := range s.words(r) {
		send(object{"content": word}, nil)
	}
	if calls != nil {
		send(object{"tool_calls": calls}, nil)
	}
	if send(object{}, reason); q.StreamOptions.IncludeUsage {
		envelope["choices"], envelope["usage"] = []object{}, usage
		s.send(envelope)
	}
	if !s.stopped {
		fmt.Fprint(s.w, "data: [DONE]\n\n")
	}
}

func (*completionsRequest) overflow(w http.ResponseWriter, tokens, limit int) {
	writeJSON(w, http.StatusBadRequest, object{"error": object{
		"type": "invalid_request_error", "code": "context_length_exceeded", "param": "messages",
		"message": fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", limit, tokens),
	}})
}

func (q *completionsRequest) overloaded(s *stream) {
	if q.Stream {
		s.send(object{"error": object{"type": "server_error", "message": overloadedMessage}})
	} else {
		writeError(s.w, http.StatusServiceUnavailable, overloadedMessage)
	}
}
