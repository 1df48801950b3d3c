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
// ones. So the old message is taken out of the thread's file, and a new one is added.

//go:embed withdraw.cjs
var withdrawScript string

// preface begins the message with later instructions.
const preface = "The application's earlier instructions no longer hold."

// instructionsMark is the file that has the hash of a thread's instructions.
func instructionsMark(thread string) string {
	return sandbox.Home + "/.codex/berth/" + url.PathEscape(thread)
}

func hashOf(instructions string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(instructions)))
}

// withdrawInstructions removes outdated instructions from the thread to be resumed, and reports whether the instructions have changed.
func withdrawInstructions(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) (changed bool, _ error) {
	if opts.Session == "" {
		return false, nil
	}
	want := hashOf(opts.Instructions)
	have, err := box.ReadFile(ctx, instructionsMark(opts.Session), int64(len(want)))
	if string(have) == want {
		return false, nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	// If the script fails, the preface still tells the model.
	_, err = box.Run(ctx, sandbox.Command{
		Args: []string{"/bin/sh", "-c", `node -e "$0" -- "$@"`, withdrawScript, sandbox.Home + "/.codex/sessions", opts.Session, url.PathEscape(string(have)), preface}, Stderr: opts.Diagnostics,
	})
	return true, err
}

// recordInstructions saves the hash of the thread's instructions. If they have changed, it first adds the new ones to the thread.
func (s *session) recordInstructions(ctx context.Context, opts driver.Options, changed bool) error {
	if opts.Session != "" && !changed {
		return nil
	}
	if changed {
		text := preface
		if opts.Instructions != "" {
			text += " These replace them:\n\n" + opts.Instructions
		}
		item := driver.Object{"type": "message", "role": "developer", "content": []driver.Object{{"type": "input_text", "text": text}}}
		if err := s.Call(ctx, "thread/inject_items", driver.Object{"threadId": s.thread, "items": []driver.Object{item}}, nil); err != nil {
			return err
		}
	}
	return s.box.WriteFile(ctx, instructionsMark(s.thread), strings.NewReader(hashOf(opts.Instructions)), 0)
}
