package scripted

import (
	"cmp"
	"strings"

	"github.com/berth/berth/internal/base/ident"
)

// delegate gives a subagent a task, and then reports what came back. Codex only names the subagent at first, and must be told to wait.
func delegate(task string, outputs []string) reply {
	switch {
	case len(outputs) == 0:
		return reply{call: &call{task: cmp.Or(task, "TEXT")}}
	case len(outputs) == 1 && strings.HasPrefix(outputs[0], `{"task_name":`):
		return reply{call: &call{await: true}}
	}
	return reply{words: []string{"Tool said: ", outputs[len(outputs)-1]}}
}

// subagentItem returns Codex's call to start or await a subagent. The models without code mode have an older set of tools.
func (q *openAIRequest) subagentItem(c *call) object {
	namespace, name, input := "collaboration", "spawn_agent", object{"task_name": ident.New("task"), "message": c.task, "fork_turns": "none"}
	if c.await {
		name, input = "wait_agent", object{"timeout_ms": 3_600_000}
	} else if len(q.Tools) > 0 {
		namespace, input = "multi_agent_v1", object{"message": c.task}
	}
	return object{"type": "function_call", "namespace": namespace, "name": name, "arguments": marshal(input)}
}

// agentMessage reads what one of Codex's agents has sent another: a task, which is the subagent's prompt, or its answer.
func agentMessage(c content) message {
	head, payload, _ := strings.Cut(c.String(), "Payload:\n")
	return message{text: strings.TrimSpace(payload), fromTool: !strings.Contains(head, "NEW_TASK")}
}

// isSubagent reports whether Gemini CLI expects the call with which a subagent must end.
func (q *googleRequest) isSubagent() bool {
	for _, group := range q.Tools {
		for _, tool := range group.FunctionDeclarations {
			if tool.Name == "complete_task" {
				return true
			}
		}
	}
	return false
}

func (q *openAIRequest) effort() string { return q.Reasoning.Effort }

func (q *anthropicRequest) effort() string { return q.OutputConfig.Effort }

func (q *googleRequest) effort() string {
	thinking := q.GenerationConfig.ThinkingConfig
	return cmp.Or(strings.ToLower(thinking.ThinkingLevel), thinking.ThinkingBudget.String())
}
