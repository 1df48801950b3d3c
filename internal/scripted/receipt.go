package scripted

import (
	"encoding/csv"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"
)

var (
	// fillRequest lets the examples be tried in plain words.
	fillRequest  = regexp.MustCompile(`(?i)\bfill\b`)
	preamble     = regexp.MustCompile(`(?i)^[^:]*\bfill (in )?`)
	attachedFile = regexp.MustCompile(`(?m)^- (/workspace/.+)$`)
	labelled     = regexp.MustCompile(`(?m)(?:^|[.;] )(\pL[\pL ]*): +([^;\r\n]+)`)
	// exitLines are what the CLIs add to a command's output.
	exitLines = regexp.MustCompile(`(?i)^(output|wall time|chunk id|exit code|process|original token)`)
)

// receipt fills the form from "Label: value" lines: those of the attached
// files, of which it also writes a report, or else those of the message.
func receipt(prompt, context string, outputs []string) reply {
	var files []string
	for _, match := range attachedFile.FindAllStringSubmatch(context, -1) {
		files = append(files, match[1])
	}
	if files == nil {
		values, _ := labels(preamble.ReplaceAllString(prompt, ""))
		return form(values, outputs)
	}
	if len(outputs) == 0 {
		return reply{thought: "**Planning** Read the receipt, fill the form, and write a report.", call: &call{command: "cat " + shellquote.Join(files...)}}
	}
	var codeMode struct{ Output string }
	if !findJSON(outputs[0], "output", &codeMode) {
		codeMode.Output = outputs[0]
	}
	values, rows := labels(codeMode.Output)
	// The outputs are of cat, of the form's two tools, and of writing the report.
	switch r := form(values, outputs[1:min(len(outputs), 3)]); {
	case len(outputs) < 3:
		return r
	case len(outputs) > 3 && r.call != nil: // A receipt is for one screen.
		return speak("I filled the first part of the form. The report is ready to download.")
	case len(outputs) > 3:
		r.words = append(r.words, strings.SplitAfter(" The report is ready to download.", " ")...)
		return r
	}
	var report strings.Builder
	_ = csv.NewWriter(&report).WriteAll(append([][]string{{"Field", "Value"}}, rows...))
	return reply{call: &call{command: "mkdir -p artifacts && printf %s " + shellquote.Join(report.String()) + " > artifacts/report.csv"}}
}

// labels reads "Label: value" lines, for a form and for a report.
func labels(text string) (values map[string]any, rows [][]string) {
	values = make(map[string]any)
	for _, match := range labelled.FindAllStringSubmatch(strings.NewReplacer("\ufeff", "", "Output: ", "").Replace(text), -1) {
		if name, value := match[1], strings.TrimSpace(match[2]); !exitLines.MatchString(name) {
			values[name], rows = value, append(rows, []string{name, value})
			if strings.EqualFold(value, "yes") || strings.EqualFold(value, "no") {
				values[name] = strings.EqualFold(value, "yes")
			}
		}
	}
	return values, rows
}
