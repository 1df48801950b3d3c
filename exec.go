package berth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/berth/berth/event"
)

// A Command is a program to run in a sandbox. No shell is involved.
type Command struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Env  map[string]string `json:"env,omitempty"`
	Dir  string            `json:"cwd,omitempty" doc:"By default, /workspace."`
}

// Stdio connects a command. A nil Stdin is empty, and a nil writer discards.
type Stdio struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// An execOutput is a line of an exec reply, or a terminal's last frame.
type execOutput struct {
	Type     string
	Data     []byte `json:"data_base64"`
	ExitCode *int   `json:"exit_code"`
	Error    *event.Failure
}

// Exec runs a command in the sandbox, and returns its exit code, which
// is 128+N if signal N ended it. Ending ctx kills it. If the server loses the
// command, the error is an [*event.Failure].
//
// Exec does not wait for a Read of Stdin that is under way when the command ends.
func (w *Workspace) Exec(ctx context.Context, cmd Command, stdio Stdio) (int, error) {
	body, feed := io.Pipe()
	defer body.Close()
	defer context.AfterFunc(ctx, func() { _ = body.Close() })()
	go func() { feed.CloseWithError(writeExecRequest(feed, cmd, stdio.Stdin)) }()

	resp, err := w.client.send(ctx, http.MethodPost, w.path("/exec"), body, http.Header{"Content-Type": {"application/x-ndjson"}})
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	var code int
	var failure error
	err = decodeLines(resp.Body, func(out execOutput) bool {
		switch {
		case out.Type == "stdout":
			_, failure = cmp.Or(stdio.Stdout, io.Discard).Write(out.Data)
		case out.Type == "stderr":
			_, failure = cmp.Or(stdio.Stderr, io.Discard).Write(out.Data)
		case out.Error != nil:
			failure = out.Error
		case out.ExitCode != nil:
			code = *out.ExitCode
			return false
		}
		return failure == nil
	})
	if err != nil {
		return 0, fmt.Errorf("the command's end was not seen: %w", err)
	}
	return code, failure
}

func writeExecRequest(w io.Writer, cmd Command, stdin io.Reader) error {
	enc := json.NewEncoder(w)
	if err := enc.Encode(cmd); err != nil || stdin == nil {
		return err
	}
	// net/http notices a dead connection only when it has something to send.
	done := make(chan struct{})
	defer close(done)
	go func() {
		for err := error(nil); err == nil; {
			select {
			case <-time.After(5 * time.Second):
				_, err = w.Write([]byte("\n"))
			case <-done:
				return
			}
		}
	}()
	buf := make([]byte, 48<<10)
	for {
		n, err := stdin.Read(buf)
		if n > 0 {
			if err := enc.Encode(map[string][]byte{"stdin_base64": buf[:n]}); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
