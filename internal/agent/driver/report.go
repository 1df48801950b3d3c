package driver

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// Failed returns the error for a turn that the CLI reported as failed.
func Failed(cli, reason string) error {
	return fault.Failed.New("cli_error", "%s: %s", cli, strings.TrimSpace(reason))
}

// ContextFull returns the error of a turn that the CLI has found too large to send to the model.
func ContextFull(cli string) error {
	return model.Overflow(cli + ": the conversation and the message do not fit the model's context.")
}

// OpenError explains a failure to open the session of opts. A CLI that
// refuses to resume one has lost it.
func OpenError(cli string, opts Options, err error) error {
	refusal, ok := errors.AsType[*rpcError](err)
	switch {
	case !ok:
		return err
	case opts.Session != "":
		return fmt.Errorf("%w: %w", ErrNoSession, refusal)
	}
	return Failed(cli, refusal.Error())
}

// Refused explains the failure of a request in the middle of a session.
func Refused(cli string, err error) error { return OpenError(cli, Options{}, err) }

// Unsupported returns the notice for a request that berth has refused.
func Unsupported(cli, request string) event.Notice {
	return event.Notice{Level: event.Warning, Text: fmt.Sprintf("%s asked for %q, which berth does not support. It was refused.", cli, request)}
}

// Retrying withdraws the blocks of a reply that the CLI is asking for again.
func Retrying(emit func(event.Data), blocks []string) {
	for _, id := range blocks {
		emit(event.BlockRetracted{ID: id})
	}
	emit(event.Notice{Level: event.Warning, Text: "The model's reply broke off. Retrying."})
}

// Compacted is the notice that a CLI has put a summary in place of its history.
var Compacted = event.Notice{Level: event.Info, Code: event.Compacted, Text: "The conversation was compacted to fit the model's context."}

// A Count is a number of tokens. A negative, malformed or implausibly large value decodes to zero.
type Count int64

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Count) UnmarshalJSON(b []byte) error {
	if n, err := strconv.ParseUint(string(b), 10, 40); err == nil {
		*c = Count(n)
	}
	return nil
}

// Context returns counts as an event has them. It is zero unless both are known.
func Context(used, most Count) event.Context {
	if used == 0 || most == 0 {
		return event.Context{}
	}
	return event.Context{UsedTokens: int64(used), MaxTokens: int64(most)}
}

// Content is a tool's result: a string, or a list of MCP content blocks. It
// decodes to their text, with a mark for each block of another type.
type Content string

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Content) UnmarshalJSON(b []byte) error {
	var blocks []struct{ Type, Text string }
	if len(b) == 0 || b[0] != '[' {
		return safejson.Unmarshal(b, (*string)(c))
	}
	if err := safejson.Unmarshal(b, &blocks); err != nil {
		return err
	}
	texts := make([]string, len(blocks))
	for i, block := range blocks {
		if texts[i] = block.Text; block.Type != "text" {
			texts[i] = "[" + block.Type + "]"
		}
	}
	*c = Content(strings.Join(texts, "\n"))
	return nil
}
