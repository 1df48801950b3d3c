package driver

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

// instructionsRecord is the file in which a snapshot keeps the instructions that a build has set, for CLIs that it did not know.
const instructionsRecord = "/opt/berth/instructions.json"

// maxSnapshotInstructions bounds what is read of a snapshot's instructions, far above any model's context.
const maxSnapshotInstructions = 16 << 20

type snapshotInstructions struct {
	Text  string   `json:"text"`
	Files []string `json:"files"` // the CLIs' own, to which the text was written too
}

// unrecordedFiles are where a snapshot from before [instructionsRecord] has its instructions.
var unrecordedFiles = []string{sandbox.Home + "/.codex/AGENTS.md", sandbox.Home + "/.gemini/GEMINI.md", sandbox.Home + "/.claude/CLAUDE.md"}

// SetSnapshotInstructions writes instructions for every CLI, in the sandbox of a build's step.
func SetSnapshotInstructions(ctx context.Context, box *sandbox.Sandbox, clis []Info, text string) error {
	record := snapshotInstructions{Text: text}
	for _, cli := range clis {
		if cli.InstructionsFile == "" {
			continue
		}
		record.Files = append(record.Files, cli.InstructionsFile)
		if err := box.WriteFile(ctx, cli.InstructionsFile, strings.NewReader(text), 0); err != nil {
			return err
		}
	}
	return box.WriteFile(ctx, instructionsRecord, bytes.NewReader(JSON(record)), 0)
}

// SnapshotInstructions returns the instructions of the sandbox's snapshot if cli cannot find them itself: it has
// no InstructionsFile, or the snapshot was built before the server had it.
//
// A chat puts them at the start of [Options.Instructions], so no driver needs to.
func SnapshotInstructions(ctx context.Context, box *sandbox.Sandbox, cli Info) string {
	if slices.Contains(unrecordedFiles, cli.InstructionsFile) { // Every build writes these.
		return ""
	}
	var record snapshotInstructions
	content, err := box.ReadFile(ctx, instructionsRecord, maxSnapshotInstructions)
	if err != nil || safejson.Unmarshal(content, &record) != nil {
		return unrecordedInstructions(ctx, box)
	}
	if slices.Contains(record.Files, cli.InstructionsFile) {
		return ""
	}
	return record.Text
}

// unrecordedInstructions returns what all of [unrecordedFiles] have: one alone was meant for its own CLI. A later step may have added to any.
func unrecordedInstructions(ctx context.Context, box *sandbox.Sandbox) string {
	var texts []string
	for _, path := range unrecordedFiles {
		text, err := box.ReadFile(ctx, path, maxSnapshotInstructions)
		if err != nil {
			return ""
		}
		texts = append(texts, string(text))
	}
	shortest := slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) })
	if slices.ContainsFunc(texts, func(text string) bool { return !strings.HasPrefix(text, shortest) }) {
		return ""
	}
	return strings.ToValidUTF8(shortest, "\ufffd")
}
