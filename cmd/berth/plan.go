package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/berth/berth/event"
)

// turnFlags are those of run that hold for its own messages, and not for the chat's later ones.
type turnFlags struct {
	mode       event.Mode
	effort     event.Effort
	schemaFlag string
	schema     json.RawMessage // what schemaFlag holds or names
}

func (f *turnFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar((*string)(&f.mode), "mode", "", "default, or plan: the agent reads and plans, and cannot change a file")
	flags.StringVar((*string)(&f.effort), "effort", "", "how hard the model thinks in this run: low, medium, high, xhigh or max")
	flags.StringVar(&f.schemaFlag, "output-schema", "", "a JSON Schema, or a file with one: print only the result that fits it")
}

// read checks the flags, before a chat is made.
func (f *turnFlags) read(flags *pflag.FlagSet) (err error) {
	if !slices.Contains([]event.Mode{"", event.DefaultMode, event.PlanMode}, f.mode) {
		return fmt.Errorf("--mode must be default or plan, not %q", f.mode)
	}
	if f.effort != "" && !slices.Contains(event.Efforts(), f.effort) {
		return fmt.Errorf("--effort must be low, medium, high, xhigh or max, not %q", f.effort)
	}
	if !flags.Changed("output-schema") {
		return nil
	}
	text := []byte(f.schemaFlag)
	if !strings.HasPrefix(strings.TrimSpace(f.schemaFlag), "{") {
		if text, err = os.ReadFile(f.schemaFlag); err != nil {
			return fmt.Errorf("--output-schema: %w", err)
		}
	}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &f.schema); err != nil {
		return fmt.Errorf("--output-schema is not JSON: %w", err)
	}
	if f.schema[0] != '{' {
		return errors.New("--output-schema must be a JSON object")
	}
	return nil
}

// printResult prints a turn's result, if it has one, unless that is among the events that are printed.
func (r *runner) printResult(result json.RawMessage) (err error) {
	switch {
	case result == nil || r.json:
	case r.folder != nil:
		_, err = fmt.Fprintln(os.Stderr, "result:", printable(string(result)))
	default:
		err = printJSON(result)
	}
	return err
}

// quietTool matches berth's tools for questions, the to-do list and the result, which other events show.
var quietTool = regexp.MustCompile(`^berth(_builtin)?\.(ask_questions|update_plan|submit_result)$`)

func describePlan(plan event.PlanUpdated) string {
	marks := map[event.StepStatus]string{event.StepInProgress: ">", event.StepCompleted: "x"}
	lines := []string{"plan:"}
	for _, step := range plan.Steps {
		lines = append(lines, fmt.Sprintf("  [%1s] %s", marks[step.Status], step.Text))
	}
	return strings.Join(lines, "\n")
}
