package codex

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
)

// A thread has its instructions as a message in its history, and thread/resume ignores new
// ones. So the old message is taken out of the thread's file, and a new one is added. Codex itself adds an AGENTS.md
// that differs from its record, but leaves the old one in.

//go:embed withdraw.cjs
var withdrawScript string

// preface begins the message with later instructions.
const preface = "The application's earlier instructions no longer hold."

// instructionsMark is the file that has the hash of a thread's instructions, and then any revision of its AGENTS.md.
func instructionsMark(thread string) string {
	return sandbox.Home + "/.codex/berth/" + url.PathEscape(thread)
}

func hashOf(instructions string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(instructions)))
}

const (
	hashSize = 2 * sha256.Size
	maxMark  = 1 << 10
)

// outdated says which of a thread's instructions have changed.
type outdated struct{ own, file bool }

// withdrawInstructions removes outdated instructions from the thread to be resumed.
func withdrawInstructions(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) (changed outdated, _ error) {
	if opts.Session == "" {
		return changed, nil
	}
	mark, err := box.ReadFile(ctx, instructionsMark(opts.Session), maxMark)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return changed, err
	}
	hash, revision := string(mark[:min(len(mark), hashSize)]), string(mark[min(len(mark), hashSize):])
	if changed = (outdated{own: hash != hashOf(opts.Instructions), file: revision != opts.FileRevision}); changed == (outdated{}) {
		return changed, nil
	}
	what := driver.JSON(driver.Object{"own": changed.own, "file": changed.file, "hash": hash, "preface": preface})
	// If the script fails, the preface still tells the model, as Codex does for AGENTS.md.
	_, err = box.Run(ctx, sandbox.Command{
		Args: []string{"/bin/sh", "-c", `node -e "$0" -- "$@"`, withdrawScript, sandbox.Home + "/.codex/sessions", opts.Session, string(what)}, Stderr: opts.Diagnostics,
	})
	return changed, err
}

// recordInstructions saves the thread's mark. If its own instructions have changed, it first adds the new ones to the thread.
func (s *session) recordInstructions(ctx context.Context, opts driver.Options, changed outdated) error {
	if opts.Session != "" && changed == (outdated{}) {
		return nil
	}
	if changed.own {
		text := preface
		if opts.Instructions != "" {
			text += " These replace them:\n\n" + opts.Instructions
		}
		item := driver.Object{"type": "message", "role": "developer", "content": []driver.Object{{"type": "input_text", "text": text}}}
		if err := s.Call(ctx, "thread/inject_items", driver.Object{"threadId": s.thread, "items": []driver.Object{item}}, nil); err != nil {
			return err
		}
	}
	return s.box.WriteFile(ctx, instructionsMark(s.thread), strings.NewReader(hashOf(opts.Instructions)+opts.FileRevision), 0)
}
