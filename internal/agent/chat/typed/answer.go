// Package typed finds a turn's typed result in what the agent says, and checks it against the turn's output schema.
package typed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/schema"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
)

// CodeInvalid is the code of a turn whose last chance to give a result has passed.
const CodeInvalid = "result_invalid"

// Limits. docs/limits.md states them.
const (
	maxCorrections  = 2
	maxSchemaSize   = 128 << 10
	maxSchemaValues = 20_000
)

// Compile reads an output schema.
func Compile(text json.RawMessage) (schema.Schema, error) {
	if len(text) > maxSchemaSize || safejson.Values(text) > maxSchemaValues {
		return schema.Schema{}, fmt.Errorf("it has over %d KiB or %d values", maxSchemaSize>>10, maxSchemaValues)
	}
	if err := safejson.CheckDepth(text); err != nil {
		return schema.Schema{}, err
	}
	return schema.Compile(text)
}

// A Misfit says why an answer is refused, when the model may try again.
type Misfit struct{ error }

// An Answer follows the work of one turn. Until [Answer.Expect] it wants no result. It is safe for concurrent use.
type Answer struct {
	mu        sync.Mutex
	schema    json.RawMessage
	reply     []block // the text of the agent's latest reply
	afterTool bool    // More text begins another reply.
	value     json.RawMessage
	misfits   int
}

type block struct {
	id   string
	text []byte
}

// Expect begins a prompt whose answer must fit a schema. The answers to earlier prompts no longer count.
func (a *Answer) Expect(schema json.RawMessage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.schema, a.reply, a.value = schema, nil, nil
}

// Restart forgets the answer so far, when the user has said more.
func (a *Answer) Restart() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reply, a.value = nil, nil
}

// Note takes each event of the agent's work.
func (a *Answer) Note(data event.Data) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.schema == nil {
		return
	}
	switch d := data.(type) {
	case event.ToolStarted:
		a.afterTool = a.afterTool || d.ParentID == "" // A subagent may work while the agent speaks.
	case event.PlanUpdated:
		a.afterTool = true
	case event.BlockRetracted:
		a.reply = slices.DeleteFunc(a.reply, func(b block) bool { return b.id == d.ID })
	case event.TextDelta:
		if d.Text == "" {
			return
		}
		if a.afterTool {
			a.reply, a.afterTool = nil, false
		}
		if n := len(a.reply); n == 0 || a.reply[n-1].id != d.ID {
			a.reply = append(a.reply, block{id: d.ID})
		}
		last := &a.reply[len(a.reply)-1]
		last.text = append(last.text, d.Text...)
	}
}

// Submit takes the JSON of a result that comes through a tool. Its errors are those of [Answer.Conclude].
func (a *Answer) Submit(text string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.schema == nil {
		return fault.BadRequest("This message asks for no result. Answer it in words.")
	}
	return a.refuse(a.accept([][]byte{[]byte(text)}))
}

// Conclude takes the result from the agent's last reply, or else keeps the one that was submitted. If there is none
// that fits, the error is a [Misfit], or has [CodeInvalid] once there have been too many of those.
func (a *Answer) Conclude() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.schema == nil {
		return nil
	}
	var candidates [][]byte
	if len(a.reply) > 0 { // A CLI may split one text into blocks, or send several texts in a row.
		var whole []byte
		for _, b := range a.reply {
			whole = append(whole, b.text...)
		}
		candidates = slices.Concat(finalJSON(a.reply[len(a.reply)-1].text), finalJSON(whole))
	}
	if err := a.accept(candidates); a.value == nil {
		return a.refuse(err)
	}
	return nil
}

// Value returns the result, or nil. Its numbers have the digits that the model wrote.
func (a *Answer) Value() json.RawMessage {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.value
}

// accept keeps the first candidate that fits. If none does, it returns what is wrong with the first.
func (a *Answer) accept(candidates [][]byte) (first error) {
	if len(candidates) == 0 {
		return errors.New("the last reply is not JSON, and does not end in a fenced block of JSON")
	}
	compiled, err := Compile(a.schema)
	if err != nil {
		return err
	}
	for _, text := range candidates {
		var value bytes.Buffer
		if err = safejson.CheckDepth(text); err == nil {
			err = json.Compact(&value, text)
		}
		if err != nil {
			err = fmt.Errorf("it is not valid JSON: %w", err)
		} else if err = compiled.Check(text); err != nil {
			err = fmt.Errorf("it does not fit the schema: %w", err)
		} else {
			a.value = value.Bytes()
			return nil
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// refuse counts an answer that is wrong for a reason, unless that is nil.
func (a *Answer) refuse(reason error) error {
	if reason == nil {
		return nil
	}
	if a.misfits++; a.misfits > maxCorrections {
		return fault.Failed.New(CodeInvalid, "The model gave no valid result in %d tries: %v.", a.misfits, reason)
	}
	return Misfit{reason}
}
