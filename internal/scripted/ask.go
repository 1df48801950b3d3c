package scripted

import (
	"encoding/json"
	"strings"

	"github.com/berth/berth/event"
)

// resumed begins the prompt with which berth brings the answers to a turn that has paused.
const resumed = "You waited for the user, and can now go on with your work."

// questions returns the input for ASK: its argument if that is JSON, or else what it says as "Which? a | b ;; Why?".
func questions(arg string) json.RawMessage {
	if strings.HasPrefix(arg, "{") {
		return arguments(arg)
	}
	var input event.Questions
	for text := range strings.SplitSeq(arg, ";;") {
		asked, options, _ := strings.Cut(text, "?")
		q := event.Question{Question: strings.TrimSpace(asked) + "?"}
		for label := range strings.SplitSeq(options, "|") {
			if label = strings.TrimSpace(label); label != "" {
				q.Options = append(q.Options, event.Option{Label: label})
			}
		}
		input.Questions = append(input.Questions, q)
	}
	return json.RawMessage(marshal(input))
}
