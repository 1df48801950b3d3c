package main

import (
	"fmt"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A progress shows slow steps on stderr: a line each, and on a terminal a
// spinner with the time so far. The zero value is ready to use.
type progress struct{ spinner *progressbar.ProgressBar }

// step ends the last step, and begins the next unless text is empty.
func (p *progress) step(text string) {
	if p.spinner != nil {
		_ = p.spinner.Finish()
		p.spinner = nil
	}
	if text == "" {
		return
	}
	fmt.Fprintln(os.Stderr, text+"…")
	if term.IsTerminal(int(os.Stderr.Fd())) {
		p.spinner = progressbar.NewOptions(-1, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSpinnerType(14),
			progressbar.OptionSetElapsedTime(true), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
	}
}
