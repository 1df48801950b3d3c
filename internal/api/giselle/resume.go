package giselle

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/base/safejson"
)

// A toolResult is the page's answer to a request. Clients resend all of the conversation's results each time.
type toolResult struct {
	ToolCallID string          `json:"toolCallId"`
	Output     json.RawMessage `json:"output"`
}

// resume answers the calls that results match. If the request continues the chat's last turn, it returns where to resume.
//
// A request continues that turn if it repeats its message and answers one of its calls, however late, unless a rewind has undone the turn.
func (s *server) resume(ctx context.Context, c chat.Chat, message string, results []toolResult) (chat.Position, error) {
	if len(results) == 0 || !c.Running && c.Head != c.Turns {
		return chat.Position{}, nil
	}
	if last, err := s.Chats.LastMessage(ctx, c); last != message {
		return chat.Position{}, err
	}
	return s.Chats.Resume(ctx, c, func(call event.CallRequested) (*event.Answer, bool) {
		i := slices.IndexFunc(results, func(r toolResult) bool { return r.ToolCallID == call.ID })
		if i < 0 || !tools.IsBrowser(call.Name) {
			return nil, false
		}
		return new(unwrap(results[i].Output)), true
	})
}

// rejoin finds where a running turn goes on for a client of the session dialect
// that has answered through the relay, lost its stream, and sent its message again.
func (s *server) rejoin(ctx context.Context, c chat.Chat, message string) (chat.Position, error) {
	if !c.Running {
		return chat.Position{}, nil
	}
	if last, err := s.Chats.LastMessage(ctx, c); last != message {
		return chat.Position{}, err
	}
	return s.Chats.Rejoin(ctx, c)
}

// unwrap takes an answer out of the layers that the AI SDK puts around a tool's output.
func unwrap(output json.RawMessage) event.Answer {
	for range 8 {
		var text string
		var parts []struct{ Type, Text string }
		var wrapper struct {
			Fields, Report, Value json.RawMessage
			Type, Reason          string
		}
		switch {
		case output == nil || safejson.Unmarshal(output, &text) == nil:
			return event.Answer{Error: cmp.Or(text, "The page gave no result.")}
		case safejson.Unmarshal(output, &parts) == nil && len(parts) == 1 && parts[0].Type == "text":
			if output = []byte(parts[0].Text); !json.Valid(output) {
				return event.Answer{Error: cmp.Or(parts[0].Text, "The page gave no result.")}
			}
		case safejson.Unmarshal(output, &wrapper) != nil || wrapper.Fields != nil || wrapper.Report != nil:
			return event.Answer{Output: output}
		case wrapper.Type == "execution-denied":
			return event.Answer{Error: strings.TrimSpace("The user denied this. " + wrapper.Reason)}
		case wrapper.Value == nil:
			return event.Answer{Output: output}
		default:
			output = wrapper.Value
		}
	}
	return event.Answer{Output: output}
}
