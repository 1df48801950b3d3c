package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/berth/berth/event"
)

// googleRequest is a call to the Gemini API.
type googleRequest struct {
	Contents []struct {
		Role  string
		Parts []struct {
			Text             string
			FunctionResponse *struct{ Response object }
		}
	}
	Tools            []declaration
	GenerationConfig struct {
		ThinkingConfig struct {
			ThinkingLevel  string
			ThinkingBudget json.Number
		}
	}
}

func (q *googleRequest) history() (list []message) {
	for _, c := range q.Contents {
		for _, part := range c.Parts {
			switch {
			case part.FunctionResponse != nil:
				output, ok := part.FunctionResponse.Response["output"].(string)
				if !ok {
					output = marshal(part.FunctionResponse.Response)
				}
				list = append(list, message{output, true})
			case c.Role == "user" && part.Text != "":
				list = append(list, message{text: part.Text})
			}
		}
	}
	return list
}

func (q *googleRequest) stream(s *stream, r reply) {
	send := func(part object) { s.send(object{"candidates": []object{candidate(part)}}) }
	if r.thought != "" {
		send(object{"text": r.thought, "thought": true})
	}
	if c := r.call; c != nil {
		use := object{"name": "mcp_" + c.server + "_" + c.tool, "args": c.arguments}
		switch {
		case c.task != "":
			use = object{"name": "invoke_agent", "args": object{"agent_name": "generalist", "prompt": c.task}}
		case c.command != "":
			use = object{"name": "run_shell_command", "args": object{"command": c.command}}
		case c.read != "":
			use = object{"name": "read_file", "args": object{"file_path": c.read}}
		case c.path != "":
			use = object{"name": "write_file", "args": object{"file_path": c.path, "content": c.content}}
		case c.server == "":
			use["name"] = c.tool
		}
		send(object{"functionCall": use})
	}
	for word := range s.words(r) {
		send(object{"text": word})
	}
	if r.call == nil && q.isSubagent() {
		send(object{"functionCall": object{"name": "complete_task", "args": object{"result": object{"response": strings.Join(r.words, "")}}}})
	}
	s.send(googleLastChunk("", r))
}

func (*googleRequest) overflow(w http.ResponseWriter, tokens, limit int) {
	writeError(w, http.StatusBadRequest, fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", tokens, limit))
}

// overloaded writes bare JSON, and no event, as Google does.
func (*googleRequest) overloaded(s *stream) {
	fmt.Fprintln(s.w, marshal(object{"error": object{"code": http.StatusServiceUnavailable, "status": "UNAVAILABLE", "message": overloadedMessage}}))
}

func candidate(part object) object {
	return object{"index": 0, "content": object{"role": "model", "parts": []object{part}}}
}

func googleLastChunk(text string, r reply) object {
	last := candidate(object{"text": text})
	last["finishReason"] = cmp.Or(map[event.FinishReason]string{event.Length: "MAX_TOKENS", event.ContentFilter: "SAFETY"}[r.finish], "STOP")
	return object{
		"candidates":    []object{last},
		"usageMetadata": object{"promptTokenCount": r.inputTokens(), "candidatesTokenCount": 10, "totalTokenCount": r.inputTokens() + 10, "cachedContentTokenCount": 20},
	}
}

// googleHelperReply satisfies Gemini CLI's side calls, which choose a model or the next speaker. It also does for a summary.
func googleHelperReply() object {
	return googleLastChunk(marshal(object{
		"complexity_reasoning": "scripted", "complexity_score": 1,
		"reasoning": "scripted", "model_choice": "flash", "next_speaker": "user",
	}), reply{})
}
