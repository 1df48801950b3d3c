package aisdk

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

// options extracts the fields of POST /v1/chats from a body, and ignores the others.
func (s *server) options(ctx context.Context, body []byte, p page) (opts berth.ChatOptions, _ error) {
	known := make(map[string]bool)
	for field := range reflect.TypeFor[berth.ChatOptions]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		known[name] = name != "effort" // which is the message's
	}
	known["tools"] = p.tools == nil
	fields := make(map[string]json.RawMessage)
	gjson.ParseBytes(body).ForEach(func(name, value gjson.Result) bool {
		if known[name.Str] { // Of a repeated name the last counts, as for encoding/json.
			fields[name.Str] = json.RawMessage(value.Raw)
		}
		return true
	})
	switch byToken := api.CallerOf(ctx).ChatKey != ""; {
	case byToken && len(fields) > 1: // more than the id
		return opts, api.ErrNotForTokens
	case !byToken && len(p.tools) > 0:
		opts.Tools.WebMCP = new(true)
	}
	err := s.Schemas.Decode(encode(fields), &opts)
	return opts, err
}

// system returns the texts of the request's system messages.
func (q request) system() (texts []string) {
	for _, m := range q.Messages {
		if m.Role == "system" {
			texts = append(texts, strings.TrimSpace(m.text()))
		}
	}
	return texts
}

// instructions returns own with the request's system messages after it.
func (q request) instructions(own string) string {
	if system := q.system(); system != nil {
		return strings.TrimSpace(strings.Join(slices.Insert(system, 0, own), "\n\n"))
	}
	return own
}

// update returns the change that a request makes to an existing chat. It refuses changes to fields that are fixed at creation.
func (s *server) update(ctx context.Context, c chat.Chat, q request, opts berth.ChatOptions) (func(*chat.Chat), error) {
	if err := s.Chats.CheckMadeWith(ctx, c, api.ChatOptions(opts)); err != nil {
		return nil, err
	}
	patch := berth.ChatPatch{Env: setting(opts.Env), Metadata: setting(opts.Metadata), Network: opts.Network, Credentials: opts.Credentials, Services: opts.Services, Approvals: opts.Approvals, Rules: opts.Rules}
	if patch.Skills = opts.Skills; !reflect.ValueOf(opts.Tools).IsZero() {
		patch.Tools = &opts.Tools
	}
	if strings.TrimSpace(opts.Provider) != "" {
		patch.Provider = &opts.Provider
	}
	if strings.TrimSpace(opts.Model) != "" {
		patch.Model = &opts.Model
	}
	if patch.Budget = opts.Budget; opts.User != "" {
		patch.User = &opts.User
	}
	if int(opts.AgentVersion) != c.Settings.AgentVersion && q.last().Role != "assistant" { // An answer belongs to a turn that has its version.
		patch.AgentVersion = opts.AgentVersion
	}
	has := c.Settings.Instructions
	switch {
	case len(q.Messages) == 1 && strings.HasPrefix(has, strings.TrimSpace(opts.Instructions)+"\n\n"):
		// The client sends only its last message, so the first body's system messages still stand.
	case opts.Instructions != "":
		patch.Instructions = new(q.instructions(opts.Instructions))
	case slices.ContainsFunc(q.system(), func(text string) bool { return !strings.Contains(has, text) }):
		// A system message may come from an end user, so alone it must not replace the app's instructions.
		return nil, fault.BadRequest(`A system message is not among the chat's instructions. To change those, send "instructions" with the API key.`)
	}
	resolved, err := s.Chats.Resolve(ctx, c, api.ChatPatch(patch))
	return s.Chats.Patching(resolved), err
}

// setting returns a merge patch that sets each of values.
func setting(values map[string]string) (patch map[string]*string) {
	if values != nil {
		patch = make(map[string]*string, len(values))
	}
	for name, value := range values {
		patch[name] = &value
	}
	return patch
}

// checkInTurn refuses a change of permissions that comes with the answer to a call, since a turn keeps the settings that it began with.
func (s *server) checkInTurn(c chat.Chat, change func(*chat.Chat)) error {
	next, err := s.Chats.Changed(c, change)
	rules := func(s chat.Settings) []byte {
		return encode([]any{s.Approvals, s.AllRules(), s.Network, s.Tools.NoShell})
	}
	if err == nil && c.Running && !bytes.Equal(rules(next.Settings), rules(c.Settings)) {
		return fault.Conflict.New("turn_running", "approvals, approval_rules, network and tools.shell cannot change during a turn. Send a new message, or answer with the same body as before.")
	}
	return err
}
