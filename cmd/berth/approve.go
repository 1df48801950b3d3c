package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// An approver asks the user about each approval. The turn's events wait meanwhile.
type approver struct {
	chat  *berth.Chat
	lines func() <-chan string // closed at the input's end
	typed bool                 // by a person, and not piped
}

// newApprover reads answers from standard input, or from the terminal if the message has used that up.
func newApprover(chat *berth.Chat, stdinUsed bool) approver {
	return approver{chat, sync.OnceValue(func() <-chan string {
		var input io.Reader = os.Stdin
		if stdinUsed {
			if tty, err := os.Open("/dev/tty"); err == nil {
				input = tty
			}
		}
		lines := make(chan string)
		go func() { // The read cannot be interrupted, so this ends with the program.
			defer close(lines)
			for scanner := bufio.NewScanner(input); scanner.Scan(); {
				lines <- scanner.Text()
			}
		}()
		return lines
	}), stdinUsed || term.IsTerminal(int(os.Stdin.Fd()))}
}

func (a approver) ask(ctx context.Context, q event.CallRequested) error {
	for stale := a.typed; stale; { // Discard anything typed before the question was shown.
		select {
		case _, stale = <-a.lines():
		case <-time.After(50 * time.Millisecond):
			stale = false
		}
	}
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
	case <-time.After(time.Until(q.ExpiresAt)):
		fmt.Fprintln(os.Stderr)
		return nil
	case <-ctx.Done(): // The turn is being cancelled.
		return nil
	}
	_, err := a.chat.Answer(context.WithoutCancel(ctx), q.ID, answer)
	if problem, ok := errors.AsType[*berth.Error](err); ok && problem.Code == "call_ended" {
		return nil
	}
	return err
}

func describeApproval(q event.CallRequested) string {
	var input any
	_ = json.Unmarshal(q.Input, &input)
	if fields, _ := input.(map[string]any); q.Name == string(event.Command) {
		return fmt.Sprint("  ", fields["command"])
	}
	text := outline(input)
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
