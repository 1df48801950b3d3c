package aisdk

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/api/prose"
	"github.com/berth/berth/internal/storage/db"
)

// A chunk is a frame of the stream. It has only the keys that ai 6.0.68 knows, since that refuses others.
type chunk struct {
	Type             string          `json:"type"`
	MessageID        string          `json:"messageId,omitempty"`
	ID               string          `json:"id,omitempty"`
	Delta            string          `json:"delta,omitempty"`
	ToolCallID       string          `json:"toolCallId,omitempty"`
	ToolName         string          `json:"toolName,omitempty"`
	ApprovalID       string          `json:"approvalId,omitempty"`
	Input            json.RawMessage `json:"input,omitempty"`
	InputTextDelta   string          `json:"inputTextDelta,omitempty"`
	Output           json.RawMessage `json:"output,omitempty"`
	ErrorText        string          `json:"errorText,omitempty"`
	ProviderExecuted bool            `json:"providerExecuted,omitempty"`
	Dynamic          bool            `json:"dynamic,omitempty"`
	ProviderMetadata json.RawMessage `json:"providerMetadata,omitempty"`
	Data             any             `json:"data,omitempty"`
	Transient        bool            `json:"transient,omitempty"`
	MessageMetadata  any             `json:"messageMetadata,omitempty"`
	FinishReason     string          `json:"finishReason,omitempty"`
}

// metadata is that of a finished turn's message.
type metadata struct {
	Turn int `json:"turn"`
	event.TurnFinished
}

// A translator turns the events of one turn, from its first, into chunks.
// Their order depends only on the events, so a stream can go on after any of them.
type translator struct {
	mayAsk  func(event.ToolKind) bool // whether such a tool may wait for approval
	pending func(callID string) bool  // whether a call still waits
	link    func(path string) string
	resets  bool // The client knows reset-step.

	userMessage func(id, text string, files []string) message

	out       []chunk
	inStep    bool
	fixed     bool    // The step has a part that no reset may remove.
	draft     []piece // what a reset of the step would remove
	open      chunk   // the start of the text or reasoning that is streaming
	block     string
	prose     prose.Stream
	hider     tools.Hider
	deferred  map[string]event.ToolStarted // tools not yet shown, because their approval needs its own step
	asked     map[string]event.CallRequested
	denied    map[string]bool   // by tool
	forbidden map[string]string // by tool: why it was denied with no call
}

// next returns an event's chunks. If the last is a finish, the response ends there.
func (t *translator) next(e event.Event) []chunk {
	if t.out = nil; t.hider.Hides(e.Data) {
		return nil
	}
	switch d := e.Data.(type) {
	case event.TurnStarted:
		t.emit(chunk{Type: "start", MessageID: chat.AnswerID(e.Turn, 0)})
	case event.TextDelta:
		t.write(piece{seq: e.Seq, kind: "text", block: d.ID, text: []byte(d.Text)})
	case event.ReasoningDelta:
		t.write(piece{seq: e.Seq, kind: "reasoning", block: d.ID, text: []byte(d.Text)})
	case event.Notice:
		t.write(piece{seq: e.Seq, notice: &d})
	case event.SubagentText:
		t.overhear("text", d.ParentID, d.Text)
	case event.SubagentReasoning:
		t.overhear("reasoning", d.ParentID, d.Text)
	case event.BlockRetracted:
		t.retract(d)
	case event.ToolStarted:
		t.prose.Next(d)
		if t.endText(); t.mayAsk(d.Kind) {
			t.deferred[d.ID] = d
		} else {
			t.show(d, true)
		}
	case event.ToolFinished:
		t.finishTool(d)
	case event.Artifact:
		id := fmt.Sprint("artifact_", e.Seq)
		t.show(event.ToolStarted{ID: id, Name: "artifact", Input: encode(map[string]string{"path": d.Path})}, true)
		d.URL = t.link(d.URL)
		t.emit(chunk{Type: "tool-output-available", ToolCallID: id, Output: encode(d), ProviderExecuted: true, Dynamic: true})
	case event.ApprovalDecided:
		if tool, ok := t.deferred[d.ToolID]; ok {
			t.show(tool, true)
		}
		t.forbidden[d.ToolID] = d.Error
	case event.PlanUpdated:
		t.showPlan(d)
	case event.CallRequested:
		t.ask(d)
	case event.CallAnswered:
		t.answered(d)
	case event.MessageAccepted:
		t.queueChanged(queueChange{ID: d.ID, Status: db.Waiting})
	case event.MessageWithdrawn:
		t.queueChanged(queueChange{ID: d.ID, Status: db.Withdrawn, Error: d.Error})
	case event.MessageDelivered:
		if t.queueChanged(queueChange{ID: d.ID, Status: db.Started}); d.Steered {
			t.steer(d)
		}
	case event.TurnFinished:
		t.finish(e.Turn, d)
	}
	return t.out
}

func (t *translator) emit(chunks ...chunk) { t.out = append(t.out, chunks...) }

func (t *translator) step() {
	if !t.inStep {
		t.inStep = true
		t.emit(chunk{Type: "start-step"})
	}
}

func (t *translator) endStep() {
	if t.endText(); t.inStep {
		t.inStep, t.fixed, t.draft = false, false, nil
		t.emit(chunk{Type: "finish-step"})
	}
}

func (t *translator) delta(seq int64, kind, block, text string) {
	if t.open.Type != kind+"-start" || t.block != block {
		t.endText()
		t.step()
		t.open, t.block = chunk{Type: kind + "-start", ID: fmt.Sprint(kind, "_", seq)}, block
		t.emit(t.open)
	}
	t.emit(chunk{Type: kind + "-delta", ID: t.open.ID, Delta: text})
}

func (t *translator) endText() {
	if t.open.Type == "text-start" {
		t.prose.Break()
	}
	if t.open.Type != "" {
		t.emit(chunk{Type: strings.Replace(t.open.Type, "-start", "-end", 1), ID: t.open.ID})
	}
	t.open = chunk{}
}

func (t *translator) show(tool event.ToolStarted, providerExecuted bool) {
	t.endText()
	t.step()
	t.fixed, t.draft = true, nil
	delete(t.deferred, tool.ID)
	t.emit(chunk{
		Type: "tool-input-available", ToolCallID: tool.ID, ToolName: tool.Name, Input: tool.Input, ProviderExecuted: providerExecuted, Dynamic: true,
		ProviderMetadata: toolMetadata(tool),
	})
}

// showPlan sends the to-do list. Its id makes each replace the one before.
func (t *translator) showPlan(plan event.PlanUpdated) {
	t.prose.Next(plan)
	t.endText()
	t.step()
	t.fixed, t.draft = true, nil
	t.emit(chunk{Type: "data-plan", ID: "plan", Data: plan})
}

func (t *translator) finishTool(d event.ToolFinished) {
	if tool, ok := t.deferred[d.ID]; ok {
		t.show(tool, true)
	}
	c := chunk{Type: "tool-output-available", ToolCallID: d.ID, ProviderExecuted: true, Dynamic: true}
	switch {
	case t.denied[d.ID]:
		c = chunk{Type: "tool-output-denied", ToolCallID: d.ID}
	case d.IsError:
		c.Type, c.ErrorText = "tool-output-error", cmp.Or(t.forbidden[d.ID], d.Output, "The tool failed.")
	default:
		c.Output = encode(struct {
			Output   string `json:"output"`
			ExitCode *int   `json:"exit_code,omitempty"`
			Diff     string `json:"diff,omitempty"`
		}{d.Output, d.ExitCode, d.Diff})
	}
	t.emit(c)
}

// ask shows a call as the last thing in a step, which is where useChat looks for what to send back.
func (t *translator) ask(d event.CallRequested) {
	t.asked[d.ID] = d
	pending := t.pending(d.ID)
	if d.Kind == event.Approval {
		t.endStep()
		name := cmp.Or(t.deferred[d.ToolID].Name, d.Name)
		// ai 6.0.68 sends no approval of a provider-executed tool by itself.
		t.show(event.ToolStarted{ID: d.ToolID, Name: name, Input: d.Input, Diff: d.Diff, ParentID: t.deferred[d.ToolID].ParentID}, !pending)
	}
	t.endText()
	t.step()
	switch {
	case d.Kind == event.Approval && pending:
		t.emit(chunk{Type: "tool-approval-request", ToolCallID: d.ToolID, ApprovalID: d.ID})
	case d.Kind == event.Approval:
	case pending:
		t.emit(chunk{Type: "tool-input-available", ToolCallID: d.ID, ToolName: d.Name, Input: d.Input})
	default: // In this form the page does not run the tool again.
		t.emit(chunk{Type: "tool-input-start", ToolCallID: d.ID, ToolName: d.Name}, chunk{Type: "tool-input-delta", ToolCallID: d.ID, InputTextDelta: string(d.Input)})
	}
	if t.endStep(); pending {
		t.emit(chunk{Type: "finish", FinishReason: "tool-calls"})
	}
}

func (t *translator) answered(d event.CallAnswered) {
	switch q := t.asked[d.ID]; {
	case q.Kind == event.Approval:
		t.denied[q.ToolID] = !*d.Approved && d.Reason == ""
	case d.Error != "":
		t.emit(chunk{Type: "tool-output-error", ToolCallID: d.ID, ErrorText: d.Error})
	default:
		t.emit(chunk{Type: "tool-output-available", ToolCallID: d.ID, Output: d.Output})
	}
}

func (t *translator) finish(turn int, d event.TurnFinished) {
	t.step() // With a call in its last step, the page would send the message again and again.
	t.endStep()
	t.emit(chunk{Type: "message-metadata", MessageMetadata: metadata{turn, d}})
	switch {
	case d.FinishReason == event.Length: // The AI SDK does not treat these two as errors.
		t.emit(chunk{Type: "finish", FinishReason: "length"})
	case d.FinishReason == event.ContentFilter:
		t.emit(chunk{Type: "finish", FinishReason: "content-filter"})
	case d.Status == event.Completed:
		t.emit(chunk{Type: "finish", FinishReason: "stop"})
	case d.Status == event.Cancelled:
		t.emit(chunk{Type: "abort"}, chunk{Type: "finish", FinishReason: "other"})
	case d.Status == event.Failed:
		t.emit(chunk{Type: "error", ErrorText: d.Error.Message}, chunk{Type: "finish", FinishReason: "error"})
	}
}

func encode(v any) json.RawMessage {
	text, _ := json.Marshal(v) // All that is encoded here is plain data.
	return text
}
