package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
		go func() { // It cannot be interrupted, so it ends with the program.
			defer close(lines)
			for scanner := bufio.NewScanner(input); scanner.Scan(); {
				lines <- scanner.Text()
			}
		}()
		return lines
	})}
}

func (a approver) ask(ctx context.Context, q event.CallRequested) error {
	fmt.Fprintf(os.Stderr, "%s\n%s ", visible(describeApproval(q)), bold("Allow this "+q.Name+"? [y/N]"))
	answer := event.Answer{Approved: new(false)}
	select {
	case line, open := <-a.lines():
		*answer.Approved = slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(line)))
		if !open {
			answer.Error = "There was nobody at a terminal to ask."
		}
		if !open || !term.IsTerminal(int(os.Stdin.Fd())) {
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
	var input struct{ Command string }
	if json.Unmarshal(q.Input, &input) == nil && input.Command != "" {
		return "  " + input.Command
	}
	text, _ := json.MarshalIndent(q.Input, "  ", "  ")
	return "  " + string(text)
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
