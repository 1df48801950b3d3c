//go:build unix

package main

import (
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// atTerminal reports whether a person can be asked a question. A job in the background would be stopped for reading the answer.
func atTerminal() bool {
	foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground == own && term.IsTerminal(int(os.Stderr.Fd()))
}
