package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/event"
)

// A streamEvent has the fields in which the providers report a reply's status.
type streamEvent struct {
	Type  string
	Error json.RawMessage

	// OpenAI
	Response struct {
		Error      json.RawMessage
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Output     []struct{ Content []struct{ Refusal string } }
	}

	// Anthropic
	Block struct{ Type string } `json:"content_block"`
	Delta struct {
		StopReason string                       `json:"stop_reason"`
		Details    struct{ Explanation string } `json:"stop_details"`
	}

	// Google
	PromptFeedback struct{ BlockReason string }
	Candidates     []struct {
		FinishReason string
		Content      struct {
			Parts []struct {
				Text         string
				FunctionCall json.RawMessage
			}
		}
	}
}

func parseEvent(raw []byte) (e streamEvent) {
	_ = json.Unmarshal(eventData(raw), &e) // Other events may use these names for other types.
	return e
}

// hasOutput reports whether an event may contain model output. Events that only open or end a reply do not.
func (p *protocol) hasOutput(raw []byte) bool {
	if p == completions {
		return parseChunk(eventData(raw)).hasOutput()
	}
	switch e := parseEvent(raw); e.Type {
	case "response.created", "response.queued", "response.in_progress", "response.incomplete", "response.failed", "message_start", "message_delta", "ping", "error":
		return false
	case "":
		for _, candidate := range e.Candidates {
			for _, part := range candidate.Content.Parts {
				if part.Text != "" || part.FunctionCall != nil {
					return true
				}
			}
		}
		return false
	}
	return true
}

// An ending is an event that ends a reply, or says how it will end.
type ending struct {
	refused *refusal // nil if all is well
	last    bool     // This event completes the reply.
	// beforeUsage says that the output is complete, and that only its usage and the last event are left, if the server sends those.
	beforeUsage bool
	failed      bool   // The event is an error, sent after the HTTP status.
	event       []byte // for the CLI
}

// An endReader looks for the ending among the events of one reply.
type endReader struct {
	protocol *protocol
	redact   func(string) string
	block    string // the type of the latest content block, in Anthropic's words
	refusal  string // the model's own words so far, in Chat Completions
}

func (c *call) newEndReader() *endReader { return &endReader{protocol: c.protocol, redact: c.redact} }

var anthropicStop = regexp.MustCompile(`("stop_reason": ?)"\w+"`)

// read reports whether an event is an ending.
func (r *endReader) read(raw []byte) (ending, bool) {
	if r.protocol == completions {
		return r.readChunk(raw)
	}
	if !slices.ContainsFunc(r.protocol.endWords, func(word string) bool { return bytes.Contains(raw, []byte(word)) }) {
		return ending{}, false
	}
	end := ending{last: true, event: raw}
	switch e := parseEvent(raw); {
	case bytes.HasPrefix(e.Error, []byte("{")):
		return r.failure(raw, e.Error), true
	case e.Type == "error":
		return r.failure(raw, eventData(raw)), true
	case e.Type == "response.failed":
		return r.failure(raw, e.Response.Error), true

	case e.Type == "response.incomplete":
		end.refused = stopped(cmp.Or(e.Response.Incomplete.Reason, "incomplete"))
		// Codex would take it for a broken stream, and ask for the same reply again.
		end.event = bytes.ReplaceAll(raw, []byte(`"response.incomplete"`), []byte(`"response.completed"`))
	case e.Type == "response.completed":
		for _, item := range e.Response.Output {
			if len(item.Content) > 0 && item.Content[0].Refusal != "" {
				end.refused = stopped("refusal")
				end.refused.message = item.Content[0].Refusal
			}
		}

	case e.Type == "content_block_start":
		r.block = e.Block.Type
		return ending{}, false
	case e.Type == "message_delta" && finishReasons[e.Delta.StopReason] != "":
		end.last, end.refused = false, stopped(e.Delta.StopReason)
		end.refused.message = cmp.Or(e.Delta.Details.Explanation, end.refused.message)
		// An answer that is cut short ends the turn, as on the other CLIs. Claude Code may go on from a cut thought or tool call.
		if end.refused.finish == event.Length && r.block == "text" {
			end.event = anthropicStop.ReplaceAll(raw, []byte(`$1"end_turn"`))
		}
	case e.Type == "message_stop":

	case e.PromptFeedback.BlockReason != "":
		end.refused = &refusal{code: CodeRefused, finish: event.ContentFilter, what: "blocked the prompt", message: e.PromptFeedback.BlockReason}
	case len(e.Candidates) > 0 && e.Candidates[0].FinishReason != "":
		if reason := e.Candidates[0].FinishReason; reason != "STOP" && reason != "FINISH_REASON_UNSPECIFIED" {
			end.refused = stopped(reason)
		}
	default:
		return ending{}, false
	}
	return end, true
}

// finishReasons maps the stop reasons of OpenAI, Anthropic and Google, in that order, to berth's.
var finishReasons = map[string]event.FinishReason{
	"max_output_tokens": event.Length, "length": event.Length, "content_filter": event.ContentFilter,
	"max_tokens": event.Length, "model_context_window_exceeded": event.Length, "refusal": event.ContentFilter,
	"MAX_TOKENS": event.Length, "SAFETY": event.ContentFilter, "RECITATION": event.ContentFilter, "BLOCKLIST": event.ContentFilter,
	"PROHIBITED_CONTENT": event.ContentFilter, "SPII": event.ContentFilter, "LANGUAGE": event.ContentFilter, "MODEL_ARMOR": event.ContentFilter,
}

// stopped describes a reply that the provider has ended early, for a reason in its own words.
func stopped(reason string) *refusal {
	r := &refusal{code: CodeRefused, what: "stopped the reply", message: reason, finish: finishReasons[strings.TrimPrefix(reason, "IMAGE_")]}
	if r.finish == event.Length {
		r.what = "cut the reply short at a limit on tokens"
	}
	return r
}

// errorStatus has the status for each of OpenAI's codes and Anthropic's types that is not the request's fault.
var errorStatus = map[string]int{
	"rate_limit_exceeded": 429, "slow_down": 429, "server_error": 500, "server_is_overloaded": 503,
	"rate_limit_error": 429, "api_error": 500, "timeout_error": 504, "overloaded_error": 529,
}

// failure describes an event that holds the error in data.
func (r *endReader) failure(raw, data []byte) ending {
	var e struct {
		Type, Message string
		Code          any // a name at OpenAI, and a status at Google
	}
	_ = json.Unmarshal(data, &e)
	name, _ := e.Code.(string)
	number, _ := strconv.Atoi(fmt.Sprint(e.Code))
	status := cmp.Or(number, errorStatus[name], errorStatus[e.Type])
	refused := newRefusal(status, string(data), r.redact(cmp.Or(e.Message, name, "it gave no cause")))
	refused.what, refused.advice = "ended its reply with an error", readAdvice(status, nil, string(data))
	return ending{refused: refused, last: true, failed: true, event: []byte(r.redact(string(raw)))}
}
