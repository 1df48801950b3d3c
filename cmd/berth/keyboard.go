package main

import (
	"bufio"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// burstGap is the longest pause between lines that were pasted, or typed ahead, together.
const burstGap = 50 * time.Millisecond

// A keyboard gives the lines that the user enters during a turn. It reads nothing until they are first asked for.
type keyboard struct {
	lines func() <-chan string // closed at the input's end
	typed bool                 // by a person, and not piped
}

// newKeyboard reads standard input, or the terminal if the message has used that up.
func newKeyboard(stdinUsed bool) keyboard {
	return keyboard{sync.OnceValue(func() <-chan string {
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

// burst returns the lines that a person has entered, up to the first pause. Piped lines are left to be read one by one.
func (k keyboard) burst() (lines []string) {
	for k.typed {
		select {
		case line, open := <-k.lines():
			if !open {
				return lines
			}
			lines = append(lines, line)
		case <-time.After(burstGap):
			return lines
		}
	}
	return nil
}

// ownsKeyboard reports whether what is typed during a turn is meant for this program, and not for one that reads its output, such as a pager.
func ownsKeyboard() bool {
	out, err := os.Stdout.Stat()
	return err == nil && out.Mode()&os.ModeNamedPipe == 0 && atTerminal()
}
