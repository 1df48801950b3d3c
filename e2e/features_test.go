package e2e

import (
	"slices"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

func TestWhatACLILacksIsListedAndRefused(t *testing.T) {
	t.Parallel()
	s := configured(t, "[clis.bare]\ntitle = 'Bare'\ncommand = ['true']\napi = 'anthropic'\nlacks = ['approvals', 'effort', 'tools']")
	ctx := t.Context()
	info := tb.Must(s.Server(ctx))(t)
	bare := info.CLIDetails[slices.Index(info.CLIs, "bare")]
	tb.Equal(t, "its title and API", bare.Title+" "+bare.API, "Bare anthropic")
	tb.Equal(t, "approvals, tools and resume", []bool{bare.Has("approvals"), bare.Has("tools"), bare.Has("resume")}, []bool{false, false, true})

	chat := s.chat(t, berth.ChatOptions{CLI: "bare"})
	for why, opts := range map[string]berth.ChatOptions{
		`"approvals", so it cannot take approvals`:      {Approvals: berth.ApprovalsAlways},
		`"approvals", so it cannot take approval_rules`: {Rules: []event.Rule{{Action: event.Deny, Command: "rm"}}},
		`"approvals", so it cannot take tools.shell`:    {Tools: berth.Tools{Shell: new(false)}},
		`"tools", so it cannot take tools.questions`:    {Tools: asking},
		`"tools", so it cannot take tools.client`:       {Tools: berth.Tools{Client: []berth.ClientTool{{Name: "look"}}}},
		`"effort", so it cannot take effort`:            {Effort: "high"},
	} {
		opts.CLI = "bare"
		_, err := s.NewChat(ctx, opts)
		refused(t, err, 422, "cli_unsupported", "bare lacks the feature "+why)
		_, err = chat.Update(ctx, berth.ChatPatch{Approvals: opts.Approvals, Rules: opts.Rules, Tools: &opts.Tools, Effort: &opts.Effort})
		refused(t, err, 422, "cli_unsupported", why)
	}
	_, err := s.PutAgent(ctx, "careful", berth.AgentSpec{CLI: "bare", Approvals: berth.ApprovalsAlways})
	refused(t, err, 422, "cli_unsupported", "approvals")
	reply := s.request(t, "POST", "/v1/chats/"+chat.ID+"/turns", `{"message": "TEXT", "effort": "low"}`)
	tb.Contains(t, "a message's effort", reply.body, "cli_unsupported")
}
