package chat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat/typed"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/base/fault"
)

const (
	resultNote = "<note>A program needs a result from this message: one JSON value that fits the JSON Schema below. Do the work first. " +
		"Then make that JSON your whole last reply, or end that reply with it in a fenced block, or pass it to the tool %s of the MCP server %s. " +
		"Later messages need no result unless they say so.\n%s</note>"
	correction = "Your result was not accepted: %v. Give it again, as JSON that fits the schema."
)

// wantsResult reports whether the message has an output schema.
func (m Message) wantsResult() bool {
	return len(m.OutputSchema) > 0 && string(m.OutputSchema) != "null"
}

// asksAs reports whether the message has the mode and the output schema with which a turn started.
func (m Message) asksAs(started event.TurnStarted) bool {
	other := Message{Mode: started.Mode, OutputSchema: started.OutputSchema}
	return m.plans() == other.plans() && bytes.Equal(driver.JSON(m.OutputSchema), driver.JSON(other.OutputSchema))
}

func (m Message) checkOutputSchema() error {
	if !m.wantsResult() {
		return nil
	}
	if _, err := typed.Compile(m.OutputSchema); err != nil {
		return fault.BadRequest("output_schema is not valid: %v.", err)
	}
	if size := len(m.Text) + len(m.OutputSchema); size > maxMessage {
		return fault.TooLarge.New("too_large", "The message and its output_schema have %d bytes, and the limit is %d. Put large input in a file.", size, maxMessage)
	}
	return nil
}

// shape adds to a prompt the page's instructions, and what the turn's mode and output schema need. It is called for each prompt, just before that is sent.
func (t *turn) shape(prompt *driver.Prompt) {
	var notes []string
	if text := t.message.PageInstructions; text != "" {
		notes = append(notes, "<page_instructions>\n"+text+"\n</page_instructions>")
	}
	if t.message.plans() {
		if notes = append(notes, planNote); prompt.Approve != nil {
			prompt.Approve = withoutEdits(prompt.Approve)
		}
	}
	if t.message.wantsResult() {
		t.answer.Expect(t.message.OutputSchema)
		prompt.OutputSchema = t.message.OutputSchema
		notes = append(notes, fmt.Sprintf(resultNote, tools.SubmitResult, t.chat.Settings.Tools.OwnServer(), prompt.OutputSchema))
	}
	prompt.Context = strings.TrimSpace(prompt.Context + "\n" + strings.Join(notes, "\n"))
}

// review is called when the CLI has completed what would be the turn's last prompt. If the turn still lacks its
// result, review returns the prompt that asks for it again, or the error with which the turn fails.
func (t *turn) review() (*driver.Prompt, error) {
	err := t.answer.Conclude()
	if misfit, ok := errors.AsType[typed.Misfit](err); ok {
		t.notice(event.Warning, "The result was not accepted, so the model is asked again: %v.", misfit)
		return &driver.Prompt{Message: fmt.Sprintf(correction, misfit)}, nil
	}
	return nil, err
}

// submitResult is the tool with which the agent can give the turn's result.
func (t *turn) submitResult(input json.RawMessage) (string, error) {
	var use struct{ Result string }
	if err := json.Unmarshal(input, &use); err != nil {
		return "", fault.BadRequest("The input cannot be read: %v", err)
	}
	err := t.answer.Submit(use.Result)
	if misfit, ok := errors.AsType[typed.Misfit](err); ok {
		t.notice(event.Warning, "The result was not accepted, so the model is asked again: %v.", misfit)
		return "", fault.BadRequest(correction, misfit)
	}
	if fault.Code(err) == typed.CodeInvalid {
		t.cancel(err)
	}
	return "The result is accepted. Do not repeat it.", err
}
