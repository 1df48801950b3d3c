package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// outagePause is the wait before a server that is away is tried again.
const outagePause = time.Second

// askPerson puts an approval or questions to the user. It returns once the call has ended, here or elsewhere, or ctx has.
func askPerson(ctx context.Context, chat *berth.Chat, keys keyboard, seq int64, call event.CallRequested) error {
	ctx, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() {
		defer stop()
		awaitCall(ctx, chat, seq, call.ID)
	})
	if call.Kind == event.Approval {
		return approver{chat, keys}.ask(ctx, call)
	}
	var asked event.Questions
	if err := json.Unmarshal(call.Input, &asked); err != nil {
		return err
	}
	answer := askQuestions(ctx, keys, asked.Questions)
	if ctx.Err() != nil {
		return nil
	}
	return sendAnswer(ctx, chat, call.ID, answer)
}

// awaitCall returns once a call has ended, or the server refuses to tell. A person may take days, so no outage ends it.
func awaitCall(ctx context.Context, chat *berth.Chat, after int64, id string) {
	for ; ctx.Err() == nil; pause(ctx) {
		for e, err := range chat.Follow(ctx, after) {
			if end, ok := e.Data.(event.CallAnswered); ok && end.ID == id || err != nil && !isOutage(err) {
				return
			}
		}
	}
}

// sendAnswer waits for a server that is away. A call that has ended meanwhile is no error.
func sendAnswer(ctx context.Context, chat *berth.Chat, id string, answer event.Answer) error {
	for tries := 0; ctx.Err() == nil; tries++ {
		_, err := chat.Answer(context.WithoutCancel(ctx), id, answer)
		if problem, ok := errors.AsType[*berth.Error](err); err == nil || ok && problem.Code == "call_ended" {
			return nil
		}
		if !isOutage(err) {
			return err
		}
		if tries == 0 {
			fmt.Fprintln(os.Stderr, dim("the answer waits for the server: "+err.Error()))
		}
		pause(ctx)
	}
	return nil
}

func isOutage(err error) bool {
	problem, refused := errors.AsType[*berth.Error](err)
	return !refused || problem.Status == http.StatusTooManyRequests || problem.Status > http.StatusInternalServerError
}

func pause(ctx context.Context) {
	select {
	case <-time.After(outagePause):
	case <-ctx.Done():
	}
}

// askQuestions asks each question until it has an answer.
func askQuestions(ctx context.Context, keys keyboard, questions []event.Question) event.Answer {
	keys.burst() // What was typed before the question was shown is no answer to it.
	answers := make(map[string][]string)
	for _, q := range questions {
		fmt.Fprint(os.Stderr, describeQuestion(q))
		for answers[q.ID] == nil {
			fmt.Fprint(os.Stderr, bold(promptFor(q)), " ")
			var line string
			var open bool
			select {
			case line, open = <-keys.lines():
			case <-ctx.Done():
			}
			if !open || !keys.typed {
				fmt.Fprintln(os.Stderr)
			}
			switch line = strings.TrimSpace(line); {
			case !open:
				return event.Answer{Error: "There was nobody at a terminal to ask."}
			case line == "/skip":
				return event.Answer{Error: "The user chose not to answer."}
			case line != "":
				answers[q.ID] = readAnswer(q, line)
			}
		}
	}
	output, _ := json.Marshal(event.Answers{Answers: answers}) // They are only strings.
	return event.Answer{Output: output}
}

func describeQuestion(q event.Question) string {
	text := q.Question
	if q.Header != "" {
		text = q.Header + ": " + text
	}
	lines := []string{bold(printable(text))}
	for i, option := range q.Options {
		line := fmt.Sprintf("  %d. %s", i+1, printable(option.Label))
		if option.Description != "" {
			line += dim(" (" + printable(option.Description) + ")")
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n") + "\n"
}

func promptFor(q event.Question) string {
	switch {
	case len(q.Options) == 0:
		return "Your answer, or /skip:"
	case q.Multiple:
		return "Numbers, your own words, or /skip:"
	default:
		return "A number, your own words, or /skip:"
	}
}

// readAnswer returns the options that a line names, by label or else by number. Any other line is free text.
func readAnswer(q event.Question, line string) (labels []string) {
	words := strings.Fields(strings.ReplaceAll(line, ",", " "))
	if len(words) == 0 || len(words) > 1 && !q.Multiple {
		return []string{line}
	}
	for _, word := range words {
		i := slices.IndexFunc(q.Options, func(o event.Option) bool { return o.Label == word })
		if n, err := strconv.Atoi(word); i < 0 && err == nil {
			i = n - 1
		}
		if i < 0 || i >= len(q.Options) {
			return []string{line}
		}
		if label := q.Options[i].Label; !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	return labels
}
