package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/berth/berth/event"
)

// This file has what is peculiar to Chat Completions, which many servers and agents speak, each a little differently.

var completionsAmendments = []*amendment{
	{regexp.MustCompile(`(?i)reasoning(_content|_details)?\\?['"]|signature`), completionsWithoutReasoning},
	{regexp.MustCompile(`max_completion_tokens`), withCompletionTokens},
	{regexp.MustCompile(`stream_options|include_usage`), without("stream_options")},
	{regexp.MustCompile(`(?i)(unknown|unrecognized|unsupported) (request )?(parameter|argument|name)|is unsupported|extra inputs`), without(completionsExtensions...)},
}

// without returns an amendment's function that removes these members of a request.
func without(names ...string) func([]byte) ([]byte, bool) {
	return func(object []byte) (_ []byte, changed bool) {
		edited := editMembers(object, func(members map[string]json.RawMessage) bool {
			before := len(members)
			for _, name := range names {
				delete(members, name)
			}
			changed = len(members) < before
			return changed
		})
		return edited, changed
	}
}

func completionsWithoutReasoning(body []byte) ([]byte, bool) {
	drop := without("reasoning", "reasoning_content", "reasoning_details")
	return editList(body, "messages", func(message []byte) []byte {
		message, _ = drop(message)
		return message
	})
}

// withCompletionTokens gives max_tokens its newer name, which is the only one that OpenAI's reasoning models take.
func withCompletionTokens(body []byte) (_ []byte, changed bool) {
	edited := editMembers(body, func(members map[string]json.RawMessage) bool {
		if changed = members["max_tokens"] != nil; changed {
			members["max_completion_tokens"] = members["max_tokens"]
			delete(members, "max_tokens")
		}
		return changed
	})
	return edited, changed
}

// askForUsage has a stream report its tokens, which it does only on request.
func (q *request) askForUsage() {
	if gjson.GetBytes(q.content, "stream_options.include_usage").Type == gjson.True || !q.wantsStream() {
		return
	}
	q.hidesUsage = true
	q.content = editMembers(q.content, func(members map[string]json.RawMessage) bool {
		members["stream_options"] = json.RawMessage(`{"include_usage":true}`)
		return true
	})
}

// A chunk is an event of a stream, or a reply that is no stream.
type chunk struct {
	gjson.Result
	choice gjson.Result
	output gjson.Result // the choice's delta, or its message
}

func parseChunk(data []byte) chunk {
	c := chunk{Result: gjson.ParseBytes(data)}
	c.choice = c.Get("choices.0")
	if c.output = c.choice.Get("delta"); !c.output.Exists() {
		c.output = c.choice.Get("message")
	}
	return c
}

func (c chunk) hasOutput() bool { return outputSize(c.output) > 0 && !c.failed() }

func (c chunk) failed() bool { return brokenReplies[c.choice.Get("finish_reason").Str] }

// isOnlyUsage reports whether this is the chunk that include_usage adds.
func (c chunk) isOnlyUsage() bool { return !c.choice.Exists() && c.Get("usage").IsObject() }

func isDone(data []byte) bool { return string(bytes.TrimSpace(data)) == "[DONE]" }

// brokenReplies are the finish reasons by which OpenRouter, Alibaba, DeepSeek and Z.ai say that their server has failed.
var brokenReplies = map[string]bool{"error": true, "error_finish": true, "insufficient_system_resource": true, "network_error": true}

var lengthReason = regexp.MustCompile(`("finish_reason":\s*)"length"`)

// readChunk is [endReader.read] for Chat Completions. A stream gives its finish reason, then its usage, and then "[DONE]".
func (r *endReader) readChunk(raw []byte) (ending, bool) {
	data := eventData(raw)
	if isDone(data) {
		return ending{last: true, event: raw}, true
	}
	c := parseChunk(data)
	reason := c.choice.Get("finish_reason").Str
	switch failure := c.Get("error"); {
	case failure.IsObject():
		return r.failure(raw, []byte(failure.Raw)), true
	case failure.Str != "" || c.failed():
		cause, _ := json.Marshal(map[string]string{"code": "server_error", "message": cmp.Or(failure.Str, c.output.Get("content").Str, reason)})
		return r.failure(raw, cause), true
	}
	if len(r.refusal) < maxRefusal {
		r.refusal += c.output.Get("refusal").Str
	}
	if c.output.Get("tool_calls.0").Exists() {
		r.block = "tool_use"
	} else if r.block == "" && c.output.Get("content").Str != "" {
		r.block = "text"
	}
	end := ending{beforeUsage: true, event: raw}
	switch {
	case reason == "":
		return ending{}, false
	case r.refusal != "":
		end.refused = stopped("refusal")
		end.refused.message = r.refusal
	case finishReasons[reason] != "":
		// An answer that is cut short ends the turn, as on the other CLIs. Qwen Code would ask for the same one again.
		if end.refused = stopped(reason); end.refused.finish == event.Length && r.block == "text" {
			end.event = lengthReason.ReplaceAll(raw, []byte(`$1"stop"`))
		}
	}
	return end, true
}

// maxRefusal is about how many bytes of a model's refusal are kept for the turn's error.
const maxRefusal = 1000
