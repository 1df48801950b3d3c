package giselle

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/eventlog"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/safejson"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tools"
)

// A toolResult is what the page made of a request. Clients send all those of the conversation, each time.
type toolResult struct {
	ToolCallID string          `json:"toolCallId"`
	Output     json.RawMessage `json:"output"`
}

// resume answers the calls that results match. If the request goes on with the
// chat's last turn, it returns where.
//
// A request that has the last turn's message and answers one of its calls goes on
// with that turn however late it comes, unless a rewind has undone the turn.
func (s *server) resume(ctx context.Context, c chat.Chat, message string, results []toolResult, _ *relay.Session) (v view, _ error) {
	turn, calls, same, err := s.lastTurn(ctx, c, message)
	if err != nil {
		return v, err
	}
	for _, stored := range calls {
		i := slices.IndexFunc(results, func(r toolResult) bool { return r.ToolCallID == stored.ID })
		if !same || !tools.IsBrowser(stored.Name) || i < 0 {
			continue
		}
		if v.turn, v.after = turn, stored.Seq; stored.End != nil {
			continue
		}
		if err := s.Chats.Settle(ctx, c, stored.ID, unwrap(results[i].Output)); err != nil {
			return v, err
		}
	}
	if v.after > 0 && (c.Running || c.Head == turn.Number) {
		return v, nil
	}
	return view{}, nil
}

// after returns the view that follows one of a chat's calls.
func (s *server) after(ctx context.Context, c chat.Chat, callID string) (v view, _ error) {
	stored, err := s.Chats.Log().Call(ctx, c.Key, callID)
	if err == nil {
		v.turn, err = s.Chats.Turn(ctx, c, stored.Turn)
	}
	v.after, v.announce = stored.Seq, true
	return v, err
}

// rejoin finds where a running turn goes on for a client of the session dialect
// that has answered through the relay, lost its stream, and sent its message again.
func (s *server) rejoin(ctx context.Context, c chat.Chat, message string) (v view, _ error) {
	if !c.Running {
		return v, nil
	}
	turn, calls, same, err := s.lastTurn(ctx, c, message)
	for _, stored := range calls {
		if same && stored.End == nil && v.after == 0 {
			v.turn, v.after = turn, stored.Seq-1
		} else if same && stored.End != nil {
			v.turn, v.after = turn, stored.Seq
		}
	}
	return v, err
}

// lastTurn returns a chat's last turn and its calls. same says that it has some, and began with message.
func (s *server) lastTurn(ctx context.Context, c chat.Chat, message string) (turn store.Turn, calls []eventlog.Call, same bool, err error) {
	if turn, calls, err = s.Chats.LastCalls(ctx, c); err != nil || len(calls) == 0 {
		return turn, nil, false, err
	}
	started, err := s.Chats.Log().Started(ctx, turn)
	return turn, calls, started.Message == message, err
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
