package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/agent/tools/rules"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/workspace"
)

// AllRules returns the approval rules that hold: the agent's, and then the chat's own.
func (s Settings) AllRules() []event.Rule { return slices.Concat(s.AgentRules, s.Rules) }

// MayAsk reports whether tools of a kind may wait for approval. MCP tools do only in a chat that has a rule for one.
func (s Settings) MayAsk(kind event.ToolKind) bool {
	switch kind {
	case event.Command, event.Edit:
		return s.Approvals || slices.ContainsFunc(s.AllRules(), func(r event.Rule) bool { return r.Action != event.Allow })
	case event.MCP:
		return s.MayAsk(event.Command) && slices.ContainsFunc(s.AllRules(), func(r event.Rule) bool { return r.Tool != "" })
	}
	return false
}

// guarded reports whether the CLI must ask berth before each command, edit and MCP tool.
func (s Settings) guarded() bool {
	return s.Tools.NoShell || s.MayAsk(event.Command) || slices.ContainsFunc(s.Remembered, func(r rules.Remembered) bool { return !r.Approved })
}

func (s Settings) checkRules() error {
	for _, r := range s.AllRules() {
		if s.Tools.IsOwn(r.Tool) {
			return fault.BadRequest("approval_rules cannot name %q, which is berth's own. Turn such tools off in tools; a service counts as a command.", r.Tool)
		}
	}
	if err := rules.Check(s.AgentRules); err != nil {
		return err
	}
	return rules.Check(s.Rules)
}

// approvalInput has the fields of an approval's input that berth reads.
type approvalInput struct {
	Command string
	Dir     string `json:"cwd"`
	Path    string
	Changes []struct {
		Path     string
		MovePath string `json:"move_path"`
	}
	Tool string

	// A command that has one of these cannot simply be run.
	Service    string
	Background bool
}

// String names what is asked for.
func (in approvalInput) String() string {
	return cmp.Or(in.Command, in.Tool, strings.Join(in.files(), ", "))
}

func readApproval(input json.RawMessage) (in approvalInput) {
	_ = json.Unmarshal(input, &in) // A field of the wrong type stays empty, which no rule allows.
	return in
}

// dir returns the directory that a command runs in, or that an edit's paths start from.
func (in approvalInput) dir(s Settings) string {
	if path.IsAbs(in.Dir) {
		return path.Clean(in.Dir)
	}
	return path.Join(cmp.Or(s.Dir, workspace.Dir), in.Dir)
}

// files returns all that an edit touches.
func (in approvalInput) files() []string {
	if len(in.Changes) == 0 {
		return []string{in.Path}
	}
	var files []string
	for _, c := range in.Changes {
		if files = append(files, c.Path); c.MovePath != "" {
			files = append(files, c.MovePath)
		}
	}
	return files
}

// approve is the turn's [driver.Approver].
func (t *turn) approve(tool event.ToolStarted, decide func(denial string)) {
	switch set := t.chat.Settings.Tools; {
	case tool.Kind == event.MCP && set.IsOwn(tool.Name):
		decide("")
		return
	case tool.Kind == event.MCP:
		tool.Input = driver.JSON(driver.Object{"tool": tool.Name, "arguments": tool.Input})
	case set.NoShell:
		decide("This agent cannot run commands or edit files.")
		return
	}
	switch v, err := t.judge(t.ctx, tool); {
	case err != nil:
		decide("Approval could not be asked for. " + describe(err).Message)
	case v.Action == event.Ask:
		q := event.CallRequested{
			Kind: event.Approval, Name: string(tool.Kind), Input: tool.Input, Diff: tool.Diff, ToolID: tool.ID, Rules: v.Rules, Paths: v.Paths,
		}
		t.askApproval(call.Question{CallRequested: q}, func(a event.CallAnswered) { decide(denial(q.Name, a)) })
	default:
		decided := event.ApprovalDecided{ToolID: tool.ID, Approved: v.Action == event.Allow, Rules: v.Rules, Remembered: v.Remembered, Error: explainDenial(tool.Kind, v)}
		if v.Remembered || t.chat.Settings.MayAsk(tool.Kind) {
			t.events.Emit(decided)
		}
		decide(decided.Error)
	}
}

// judge applies the rules that the turn began with, and the answers that are remembered now.
func (t *turn) judge(ctx context.Context, tool event.ToolStarted) (rules.Verdict, error) {
	remembered, err := t.rememberedNow(ctx, t.chat.ID)
	if err != nil {
		return rules.Verdict{}, err
	}
	settings, fallback := t.chat.Settings, event.Allow
	if settings.Approvals && settings.MayAsk(tool.Kind) {
		fallback = event.Ask
	}
	policy, err := rules.NewPolicy(settings.AllRules(), remembered, fallback)
	if err != nil {
		return rules.Verdict{}, err
	}
	in := readApproval(tool.Input)
	at := rules.Place{Dir: in.dir(settings), Resolve: func(name string) (string, error) { return t.lease.Resolve(ctx, name) }}
	switch tool.Kind {
	case event.MCP:
		return policy.Tool(in.Tool), nil
	case event.Edit:
		return policy.Edit(in.files(), at), nil
	}
	return policy.Command(in.Command, at), nil
}

// denial returns what the agent is told of an approval's end, or "" if it was granted.
func denial(name string, a event.CallAnswered) string {
	switch {
	case *a.Approved:
		return ""
	case a.Reason != "":
		return a.Error
	}
	return strings.TrimSpace(fmt.Sprintf("The user denied this %s, so it was not carried out. %s", event.ToolKind(name).Noun(), a.Error))
}

// explainDenial returns what the agent is told of a verdict, which is "" unless that denies.
func explainDenial(kind event.ToolKind, v rules.Verdict) string {
	switch {
	case v.Action != event.Deny:
		return ""
	case len(v.Rules) == 0:
		return fmt.Sprintf("The user has denied this %s for the whole chat, so it was not carried out.", kind.Noun())
	}
	return fmt.Sprintf("A rule forbids this %s, so it was not carried out: %s.", kind.Noun(), v.Rules[0])
}
