//go:build !unix

package main

import (
	"os"

	"golang.org/x/term"
)

// atTerminal reports whether a person can be asked a question.
func atTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}
