package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/workspace"
)

// An approver asks the user about each approval. The turn's events wait meanwhile.
type approver struct {
	chat *berth.Chat
	keyboard
}

func (a approver) ask(ctx context.Context, q event.CallRequested) error {
	a.burst() // What was typed before the question was shown is no answer to it.
	question := "Allow this " + event.ToolKind(q.Name).Noun() + "? [y/N]"
	fmt.Fprintf(os.Stderr, "%s\n%s %s ", visible(describeApproval(q)), bold(question), dim("(or always, never)"))
	answer := event.Answer{Approved: new(false)}
	select {
	case line, open := <-a.lines():
		word := strings.ToLower(strings.TrimSpace(line))
		always := word == "a" || word == "always"
		*answer.Approved, answer.Remember = always || isYes(line), always || word == "never"
		if !open {
			answer.Error = "There was nobody at a terminal to ask."
		}
		if !open || !a.typed {
			fmt.Fprintln(os.Stderr)
		}
	case <-ctx.Done(): // The call has ended, or the turn is being cancelled.
		fmt.Fprintln(os.Stderr)
		return nil
	}
	return sendAnswer(ctx, a.chat, q.ID, answer)
}

func describeApproval(q event.CallRequested) string {
	var input any
	_ = json.Unmarshal(q.Input, &input)
	if fields, _ := input.(map[string]any); q.Name == string(event.Command) {
		if dir, _ := fields["cwd"].(string); dir != "" && dir != workspace.Dir {
			return fmt.Sprint("  ", fields["command"], "\nin ", dir)
		}
		return fmt.Sprint("  ", fields["command"])
	}
	text := cmp.Or(q.Diff, outline(input))
	if len(q.Paths) > 0 { // A link may lead elsewhere than the input says.
		text += "files to approve:\n" + outline(strings.Join(q.Paths, "\n"))
	}
	return strings.TrimRight(text, "\n")
}

// outline formats a JSON value of any shape, with its strings unescaped.
func outline(value any) (text string) {
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if inner := outline(v[key]); inner != "" {
				text += key + ":\n" + inner
			}
		}
	case []any:
		for _, item := range v {
			text += outline(item)
		}
	default:
		for line := range strings.Lines(fmt.Sprint(v)) {
			text += "  " + strings.TrimSuffix(line, "\n") + "\n"
		}
	}
	return text
}

// visible spells out the characters that could hide part of what is being approved.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
