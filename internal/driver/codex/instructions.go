package codex

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/sandbox"
)

// instructionsMark is the file that says which instructions a thread has.
func instructionsMark(thread string) string {
	return sandbox.Home + "/.codex/berth/" + url.PathEscape(thread)
}

// updateInstructions tells a resumed thread of new instructions, which
// thread/resume ignores.
func (s *session) updateInstructions(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) error {
	path := instructionsMark(s.thread)
	want := fmt.Appendf(nil, "%x", sha256.Sum256([]byte(opts.Instructions)))
	if opts.Session != "" {
		have, err := box.ReadFile(ctx, path, int64(len(want)))
		if bytes.Equal(have, want) {
			return nil
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		text := "The application's earlier instructions no longer hold."
		if opts.Instructions != "" {
			text += " These replace them:\n\n" + opts.Instructions
		}
		item := driver.Object{"type": "message", "role": "developer", "content": []driver.Object{{"type": "input_text", "text": text}}}
		if err := s.Call(ctx, "thread/inject_items", driver.Object{"threadId": s.thread, "items": []driver.Object{item}}, nil); err != nil {
			return err
		}
	}
	return box.WriteFile(ctx, path, bytes.NewReader(want), 0)
}
