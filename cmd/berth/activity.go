package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// maxDiffLines is how much of an edit's diff is shown as the agent works. An approval shows all of it.
const maxDiffLines = 100

// A margin is a writer that indents each line by the depth of the subagent whose work it is.
type margin struct {
	io.Writer
	depth   int
	inside  map[string]int // the depth of each tool
	midLine bool
}

// enter sets the depth for an event.
func (m *margin) enter(data event.Data) {
	switch d := data.(type) {
	case event.ToolStarted:
		if m.depth = 0; d.ParentID != "" {
			m.depth = m.inside[d.ParentID] + 1
			m.inside[d.ID] = m.depth
		}
	case event.ToolOutput:
		m.depth = m.inside[d.ID]
	case event.ToolFinished:
		m.depth = m.inside[d.ID]
	case event.SubagentText:
		m.depth = m.inside[d.ParentID] + 1
	case event.SubagentReasoning:
		m.depth = m.inside[d.ParentID] + 1
	default:
		m.depth = 0
	}
}

func (m *margin) Write(p []byte) (int, error) {
	var out []byte
	for line := range bytes.Lines(p) {
		if !m.midLine {
			out = append(out, strings.Repeat("│ ", m.depth)...)
		}
		out, m.midLine = append(out, line...), !bytes.HasSuffix(line, []byte("\n"))
	}
	_, err := m.Writer.Write(out)
	return len(p), err
}

// describeDiff returns the start of a diff, without the lines that only git needs.
func describeDiff(diff string) string {
	var lines []string
	for line := range strings.Lines(diff) {
		if !strings.HasPrefix(line, "diff --git ") && !strings.HasPrefix(line, "index ") {
			lines = append(lines, line)
		}
	}
	if more := len(lines) - maxDiffLines; more > 0 {
		lines = append(lines[:maxDiffLines], fmt.Sprintf("… and %d more lines", more))
	}
	return strings.TrimSuffix(strings.Join(lines, ""), "\n")
}

func describeStart(d event.TurnStarted) string {
	if d.Compact {
		return "compaction"
	}
	return "> " + printable(d.Message)
}

// describeTokens says what a turn has cost, and how full it has left the context.
func describeTokens(d event.TurnFinished) string {
	text := fmt.Sprintf("%d tokens in, %d out", d.Usage.InputTokens, d.Usage.OutputTokens)
	if d.Usage.CostUSD != nil {
		text += " · " + describeDollars(*d.Usage.CostUSD)
	}
	if d.Usage.Estimated {
		text += " (partly estimated)"
	}
	if c := d.Context; c.MaxTokens > 0 {
		text += fmt.Sprintf(" · context %d%% full", 100*c.UsedTokens/c.MaxTokens)
	}
	return text
}

func compactCommand(opts *options) *cobra.Command {
	return &cobra.Command{
		Use: "compact CHAT", Short: "Put a summary in place of a chat's conversation, to make room in the model's context", Args: cobra.ExactArgs(1),
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, _ []string) error {
			var finished event.TurnFinished
			for e, err := range chat.Compact(ctx, berth.CompactOptions{}) {
				if err != nil {
					return err
				}
				finished, _ = e.Data.(event.TurnFinished)
			}
			fmt.Fprintln(os.Stderr, dim(describeEnding(finished)+" · "+describeTokens(finished)))
			switch {
			case finished.Error != nil:
				return finished.Error
			case finished.Status == event.Cancelled:
				return exitInterrupted
			}
			return nil
		}),
	}
}
