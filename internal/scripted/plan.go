package scripted

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// A todo is a step of a to-do list, in the words that all three tools use.
type todo struct{ text, status string }

// workThrough goes through the steps of a list such as "read; write", with one update for each and one at the end.
func workThrough(list string, updates int) reply {
	steps := strings.Split(list, ";")
	if updates > len(steps) {
		return reply{words: []string{"All ", "steps ", "are ", "done."}}
	}
	todos := make([]todo, len(steps))
	for i, step := range steps {
		todos[i] = todo{strings.TrimSpace(step), "pending"}
		if todos[i].text == "" {
			todos[i].text = "Step " + strconv.Itoa(i+1)
		}
		if i < updates {
			todos[i].status = "completed"
		} else if i == updates {
			todos[i].status = "in_progress"
		}
	}
	return reply{todos: todos}
}

// planCall returns the use of whichever tool for to-do lists a request offers.
func planCall(todos []todo, provider *model.API, request []byte) *call {
	input := func(list string, texts ...string) json.RawMessage {
		items := make([]object, len(todos))
		for i, step := range todos {
			items[i] = object{"status": step.status}
			for _, key := range texts {
				items[i][key] = step.text
			}
		}
		return json.RawMessage(marshal(object{list: items}))
	}
	switch {
	case bytes.Contains(request, []byte(`"name":"TodoWrite"`)):
		return &call{tool: "TodoWrite", arguments: input("todos", "content", "activeForm")}
	case provider == model.OpenAI:
		return &call{tool: "update_plan", arguments: input("plan", "step")}
	}
	return &call{server: "berth", tool: "update_plan", arguments: input("steps", "text")}
}

// correctionPrefix begins the message with which berth sends back a result.
const correctionPrefix = "Your result was not accepted"

// fenced ends a reply with a value in a fenced block.
func fenced(value string) reply {
	return reply{words: []string{"Here ", "is ", "the ", "result.", "\n\n```json\n", value, "\n```"}}
}

// misfit takes "N JSON". It answers in plain words until it has been corrected N times.
func misfit(arg string, corrections int) reply {
	count, value, _ := strings.Cut(arg, " ")
	if n, _ := strconv.Atoi(count); corrections < n {
		return reply{words: []string{"This ", "is ", "no ", "JSON."}}
	}
	return fenced(value)
}
