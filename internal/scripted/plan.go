package scripted

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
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

// planInput returns a tool's input that has the steps in a list, each with its text under these keys.
func planInput(todos []todo, list string, texts ...string) json.RawMessage {
	items := make([]object, len(todos))
	for i, step := range todos {
		items[i] = object{"status": step.status}
		for _, key := range texts {
			items[i][key] = step.text
		}
	}
	return json.RawMessage(marshal(object{list: items}))
}

func berthsPlanCall(todos []todo) *call {
	return &call{server: "berth", tool: "update_plan", arguments: planInput(todos, "steps", "text")}
}

func (*openAIRequest) planCall(todos []todo) *call {
	return &call{tool: "update_plan", arguments: planInput(todos, "plan", "step")}
}

func (*googleRequest) planCall(todos []todo) *call { return berthsPlanCall(todos) }

func (q *anthropicRequest) planCall(todos []todo) *call {
	if !slices.ContainsFunc(q.Tools, func(tool declaration) bool { return tool.Name == "TodoWrite" }) {
		return berthsPlanCall(todos)
	}
	return &call{tool: "TodoWrite", arguments: planInput(todos, "todos", "content", "activeForm")}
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
