package scripted

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/ident"
)

// anthropicRequest is a call to the Messages API.
type anthropicRequest struct {
	Model        string
	OutputConfig struct{ Effort string } `json:"output_config"`
	Tools        []declaration
	Messages     []struct {
		Role    string
		Content content
	}
}

// midTurn matches how Claude Code passes on a message that came while a tool ran.
var midTurn = regexp.MustCompile(`(?s)The user sent a new message while you were working:\n(.*)\n\nThis is how`)

func (q *anthropicRequest) history() (list []message) {
	for _, m := range q.Messages {
		if m.Role == "user" {
			list = append(list, m.Content.messages()...)
		} else if match := midTurn.FindStringSubmatch(m.Content.String()); m.Role == "system" && match != nil {
			list = append(list, message{text: match[1]})
		}
	}
	return list
}

func (q *anthropicRequest) stream(s *stream, r reply) {
	index := 0
	start := func(block object) {
		s.send(object{"type": "content_block_start", "index": index, "content_block": block})
	}
	delta := func(delta object) { s.send(object{"type": "content_block_delta", "index": index, "delta": delta}) }
	stop := func() {
		s.send(object{"type": "content_block_stop", "index": index})
		index++
	}

	s.send(object{"type": "message_start", "message": object{
		"id": ident.New("msg"), "type": "message", "role": "assistant", "model": q.Model, "content": []any{},
		"stop_reason": nil, "usage": object{"input_tokens": r.inputTokens() - 20, "cache_read_input_tokens": 20, "output_tokens": 1},
	}})
	if r.thought != "" {
		start(object{"type": "thinking", "thinking": "", "signature": ""})
		delta(object{"type": "thinking_delta", "thinking": r.thought})
		delta(object{"type": "signature_delta", "signature": "c2NyaXB0ZWQ="})
		stop()
	}
	reason := cmp.Or(map[event.FinishReason]string{event.Length: "max_tokens", event.ContentFilter: "refusal"}[r.finish], "end_turn")
	if c := r.call; c != nil {
		name, input := "mcp__"+c.server+"__"+c.tool, any(c.arguments)
		switch {
		case c.task != "":
			name, input = "Agent", object{"description": "A scripted task", "prompt": c.task}
		case c.command != "":
			name, input = "Bash", object{"command": c.command}
		case c.read != "":
			name, input = "Read", object{"file_path": c.read}
		case c.path != "":
			name, input = "Write", object{"file_path": c.path, "content": c.content}
		case c.server == "":
			name = c.tool
		}
		start(object{"type": "tool_use", "id": ident.New("toolu"), "name": name, "input": object{}})
		delta(object{"type": "input_json_delta", "partial_json": marshal(input)})
		reason = "tool_use"
	} else {
		start(object{"type": "text", "text": ""})
		for word := range s.words(r) {
			delta(object{"type": "text_delta", "text": word})
		}
	}
	stop()
	s.send(object{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": object{"output_tokens": 10}})
	s.send(object{"type": "message_stop"})
}

func (*anthropicRequest) overflow(w http.ResponseWriter, tokens, limit int) {
	writeError(w, http.StatusBadRequest, fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, limit))
}

func (*anthropicRequest) overloaded(s *stream) {
	s.send(object{"type": "error", "error": object{"type": "overloaded_error", "message": overloadedMessage}})
}
