// Package question checks what an agent asks a person, and what the person answers.
package question

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
)

// Limits of one call. docs/limits.md states them.
const (
	maxQuestions = 20
	maxOptions   = 50
	maxAnswers   = 256 << 10 // bytes
)

// Request returns the call for some questions, which it numbers.
func Request(questions []event.Question) (event.CallRequested, error) {
	if len(questions) == 0 || len(questions) > maxQuestions {
		return event.CallRequested{}, fault.BadRequest("Ask from 1 to %d questions.", maxQuestions)
	}
	questions = slices.Clone(questions)
	for i, q := range questions {
		unlabelled := slices.ContainsFunc(q.Options, func(o event.Option) bool { return blank(o.Label) })
		if blank(q.Question) || unlabelled || len(q.Options) > maxOptions {
			return event.CallRequested{}, fault.BadRequest("Question %d needs a text, and may have up to %d options, each with a label.", i+1, maxOptions)
		}
		questions[i].ID = fmt.Sprint("q", i+1)
	}
	input, err := json.Marshal(event.Questions{Questions: questions})
	return event.CallRequested{Kind: event.QuestionCall, Name: event.AskUser, Input: input}, err
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func questionsOf(call event.CallRequested) []event.Question {
	var input event.Questions
	_ = json.Unmarshal(call.Input, &input) // Request has written it.
	return input.Questions
}

// texts is a list of strings, which JSON may give as one string.
type texts []string

func (t *texts) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		*t = texts{""}
		return json.Unmarshal(text, &(*t)[0])
	}
	return json.Unmarshal(text, (*[]string)(t))
}

// Accept checks a client's output for a call, and returns it as [event.Answers].
func Accept(call event.CallRequested, output json.RawMessage) (json.RawMessage, error) {
	if len(output) > maxAnswers {
		return nil, fault.TooLarge.New("too_large", "The answers are over the limit of %d KiB.", maxAnswers>>10)
	}
	var given struct{ Answers map[string]texts }
	if safejson.Unmarshal(output, &given) != nil || given.Answers == nil {
		return nil, fault.BadRequest(`This call has questions: answer {"output": {"answers": {"q1": ["…"]}}}, or decline with {"error": "…"}.`)
	}
	answers := make(map[string][]string)
	for _, q := range questionsOf(call) {
		switch list := given.Answers[q.ID]; {
		case len(list) == 0 && !q.Multiple, list == nil, slices.ContainsFunc(list, blank):
			return nil, fault.BadRequest("The question %s (%.80q) has no answer.", q.ID, q.Question)
		case len(list) > 1 && !q.Multiple:
			return nil, fault.BadRequest("The question %s (%.80q) takes one answer.", q.ID, q.Question)
		default:
			answers[q.ID] = list
			delete(given.Answers, q.ID)
		}
	}
	if len(given.Answers) > 0 {
		return nil, fault.BadRequest("The call has no question %.80q.", slices.Min(slices.Collect(maps.Keys(given.Answers))))
	}
	return json.Marshal(event.Answers{Answers: answers})
}

// Report says in words, for the agent, what was asked and how the call ended.
func Report(call event.CallRequested, end event.CallAnswered) string {
	var output event.Answers
	_ = json.Unmarshal(end.Output, &output) // It has none if the call was declined, or has expired.
	var lines []string
	for _, q := range questionsOf(call) {
		lines = append(lines, "Question: "+q.Question)
		if answers, ok := output.Answers[q.ID]; len(answers) > 0 {
			lines = append(lines, "Answer: "+strings.Join(answers, "; "))
		} else if ok {
			lines = append(lines, "The user chose none of the options.")
		}
	}
	if end.Error != "" {
		lines = append(lines, "The user did not answer. "+end.Error)
	}
	return strings.Join(lines, "\n")
}
