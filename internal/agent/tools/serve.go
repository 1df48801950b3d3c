package tools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/agent/tools/mcpserver"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/agent/tools/schema"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

// Handler turns the requests of a sandbox's MCP servers into calls. own returns the CLI's relay credentials,
// which can dispatch requests but never answer them.
func (s Set) Handler(own func() relay.Pair, ask call.Asker) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == sandbox.CallsPath {
			answer, err := s.useClient(w, r, ask)
			if err != nil {
				answer.Error = err.Error()
			}
			enc := json.NewEncoder(w)
			enc.SetEscapeHTML(false)
			_ = enc.Encode(answer.Answer)
			return
		}
		p, err := relay.ReadPost(w, r)
		switch {
		case err != nil:
		case s.Browser == nil || p.Type != relay.Dispatch || !own().Matches(p.Pair):
			err = relay.ErrUnauthorized
		default:
			err = relay.ServeDispatch(w, r, p, ask)
		}
		if f, ok := errors.AsType[*fault.Error](err); ok {
			relay.Refuse(w, f)
		} else if err != nil {
			relay.Refuse(w, fault.Failed.New("internal", "The call could not be made."))
		}
	})
}

func (s Set) useClient(w http.ResponseWriter, r *http.Request, ask call.Asker) (event.CallAnswered, error) {
	use, err := readUse(http.MaxBytesReader(w, r.Body, call.MaxSize), s.clientTools())
	if err != nil {
		return event.CallAnswered{}, err
	}
	return ask(r.Context(), call.Question{CallRequested: event.CallRequested{Kind: event.ToolCall, Name: use.Name, Input: use.Input}})
}

// readUse reads the use of one of the offered tools, and checks its input.
func readUse(body io.Reader, offered []Client) (use mcpserver.Use, _ error) {
	err := json.NewDecoder(body).Decode(&use)
	if err = cmp.Or(err, safejson.CheckDepth(use.Input), safejson.CheckCount(use.Input, new(any))); err != nil {
		return use, fmt.Errorf("the input cannot be read: %w", err)
	}
	i := slices.IndexFunc(offered, func(tool Client) bool { return tool.Name == use.Name })
	if i < 0 {
		return use, fmt.Errorf("this agent has no tool %.80q", use.Name)
	}
	compiled, err := schema.CompileInput(inputSchema(offered[i]))
	if err == nil {
		use.Input, err = compiled.Accept(use.Input)
	}
	if err != nil {
		return use, fmt.Errorf("the input does not fit the schema of %s, so it was not called: %w", use.Name, err)
	}
	return use, nil
}
