package scripted

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/ident"
)

// openAIRequest is a call to the Responses API.
type openAIRequest struct {
	Input []struct {
		Type, Role      string
		Content, Output content
	}
	Tools     []json.RawMessage
	Reasoning struct{ Effort string }
}

func (q *openAIRequest) history() (list []message) {
	for _, item := range q.Input {
		switch {
		case item.Role == "user":
			list = append(list, item.Content.messages()...)
		case item.Type == "agent_message":
			list = append(list, agentMessage(item.Content))
		case strings.HasSuffix(item.Type, "_call_output"):
			list = append(list, message{item.Output.String(), true})
		}
	}
	return list
}

func (q *openAIRequest) stream(s *stream, r reply) {
	send := func(kind string, fields object) {
		fields["type"] = "response." + kind
		s.send(fields)
	}
	response := object{"id": ident.New("resp")}
	send("created", object{"response": response})
	if r.thought != "" {
		item := object{"type": "reasoning", "id": ident.New("rs"), "summary": []any{}}
		send("output_item.added", object{"item": item})
		send("reasoning_summary_part.added", object{"item_id": item["id"], "summary_index": 0})
		send("reasoning_summary_text.delta", object{"item_id": item["id"], "summary_index": 0, "delta": r.thought})
		send("reasoning_summary_text.done", object{"item_id": item["id"], "summary_index": 0, "text": r.thought})
		item["summary"] = []object{{"type": "summary_text", "text": r.thought}}
		send("output_item.done", object{"item": item})
	}
	if r.call != nil {
		item := q.callItem(r.call)
		item["call_id"] = ident.New("call")
		send("output_item.done", object{"item": item})
	} else {
		item := object{"type": "message", "role": "assistant", "id": ident.New("msg"), "content": []any{}}
		send("output_item.added", object{"item": item})
		for word := range s.words(r) {
			send("output_text.delta", object{"item_id": item["id"], "delta": word})
		}
		item["content"] = []object{{"type": "output_text", "text": strings.Join(r.words, "")}}
		send("output_item.done", object{"item": item})
	}
	response["usage"] = object{
		"input_tokens": r.inputTokens(), "output_tokens": 10, "total_tokens": r.inputTokens() + 10,
		"input_tokens_details": object{"cached_tokens": 20}, "output_tokens_details": object{"reasoning_tokens": 3},
	}
	if reason := map[event.FinishReason]string{event.Length: "max_output_tokens", event.ContentFilter: "content_filter"}[r.finish]; reason != "" {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": reason}
		send("incomplete", object{"response": response})
		return
	}
	send("completed", object{"response": response})
}

// overflow answers 200, as OpenAI does for a stream.
func (*openAIRequest) overflow(w http.ResponseWriter, _, _ int) {
	failure := object{"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}
	newStream(context.Background(), w).send(object{"type": "response.failed", "response": object{"error": failure}})
}

func (*openAIRequest) overloaded(s *stream) {
	s.send(object{"type": "response.failed", "response": object{"error": object{"code": "server_error", "message": overloadedMessage}}})
}

// showMCPResult is a JavaScript function that passes on a result's images as Codex tells a model to, and the rest as text.
const showMCPResult = `(result => {
  const isImage = part => part.type === "image";
  text({...result, content: result.content.filter(part => !isImage(part))});
  for (const part of result.content.filter(isImage)) image(part);
})`

// patch returns the writing of a file in the form that OpenAI's models have for edits.
func (c *call) patch() string {
	lines := strings.ReplaceAll(strings.TrimSuffix(c.content, "\n"), "\n", "\n+")
	return fmt.Sprintf("*** Begin Patch\n*** Add File: %s\n+%s\n*** End Patch\n", c.path, lines)
}

func (q *openAIRequest) callItem(c *call) object {
	var name, namespace string
	var input any
	switch {
	case c.task != "" || c.await:
		return q.subagentItem(c)
	case c.command != "":
		name, input = "exec_command", object{"cmd": c.command, "yield_time_ms": 30_000}
	case c.read != "":
		name, input = "view_image", object{"path": c.read}
	case c.path != "":
		name, input = "apply_patch", c.patch()
	case c.server == "":
		name, input = c.tool, c.arguments
	default:
		name, namespace, input = c.tool, "mcp__"+c.server, c.arguments
	}
	switch {
	case len(q.Tools) == 0 && !strings.HasPrefix(name, "request_user_input"): // Codex's code mode: every other tool is reached through JavaScript.
		if namespace != "" {
			name = strings.ReplaceAll(namespace+"__"+name, "-", "_")
		}
		show := "text"
		if c.read != "" {
			show = "image"
		} else if namespace != "" {
			show = showMCPResult
		}
		script := fmt.Sprintf("// @exec: {\"yield_time_ms\": 900000}\n%s(await tools.%s(%s))", show, name, marshal(input))
		return object{"type": "custom_tool_call", "name": "exec", "input": script}
	case c.path != "":
		return object{"type": "custom_tool_call", "name": name, "input": input}
	case namespace != "":
		return object{"type": "function_call", "name": name, "namespace": namespace, "arguments": marshal(input)}
	}
	return object{"type": "function_call", "name": name, "arguments": marshal(input)}
}
