package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"testing"

	"github.com/creack/pty"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// await reads a screen until it has shown text.
func await(t *testing.T, screen io.Reader, text string) {
	t.Helper()
	var seen []byte
	for buf := make([]byte, 4096); !bytes.Contains(seen, []byte(text)); {
		n, err := screen.Read(buf)
		if seen = append(seen, buf[:n]...); err != nil {
			t.Fatalf("%v, before %q and after %q", err, text, seen)
		}
	}
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	tenant := s.as(t, "terminal")
	chat := tenant.chat(t, berth.ChatOptions{Env: map[string]string{"OWN": "value"}})
	tb.Contains(t, "a foreign origin", tenant.request(t, "GET", "/v1/chats/"+chat.ID+"/terminal", "", "Origin", "https://other.example").body, "origin_not_allowed")
	_, err := chat.Terminal(t.Context(), 1<<16, 1)
	refused(t, err, 422, "invalid_request", "cols")

	marker := tb.Marker()
	open := func() *berth.Terminal {
		terminal := tb.Must(chat.Terminal(t.Context(), 90, 30))(t)
		tb.Must(fmt.Fprintf(terminal, "echo $TERM $PWD $OWN $(stty size); command -v codex; sleep %s\n", marker))(t)
		await(t, terminal, "xterm-256color /workspace value 30 90\r\n/opt/berth/bin/codex")
		tb.Eventually(t, "its command runs", func() bool { return tb.Sleepers(marker) == 1 })
		return terminal
	}
	ended := func() { tb.Eventually(t, "its command has ended", func() bool { return tb.Sleepers(marker) == 0 }) }
	terminal := open()
	tb.Must(terminal.Write([]byte{3}))(t) // Ctrl-C
	ended()
	tb.Check(t, terminal.Close())

	tb.Check(t, open().Close())
	ended()

	terminal = open()
	defer terminal.Close()
	tb.Check(t, s.RevokeKey(t.Context(), tenant.keyID))
	_, err = io.ReadAll(terminal)
	if failure, ok := errors.AsType[*event.Failure](err); !ok || failure.Code != "key_revoked" {
		t.Fatalf("got error %#v, want key_revoked", err)
	}
	ended()
}

func TestShellCommand(t *testing.T) {
	s := sharedServer(t)
	cmd := exec.Command(tb.Binary(t), "shell", s.chat(t, berth.ChatOptions{}).ID)
	cmd.Env = environ("BERTH_URL=" + s.url)
	screen := tb.Must(pty.StartWithSize(cmd, &pty.Winsize{Cols: 70, Rows: 20}))(t)
	defer screen.Close()
	await(t, screen, "# ")
	tb.Must(io.WriteString(screen, "stty size\r"))(t)
	await(t, screen, "20 70")
	tb.Check(t, pty.Setsize(screen, &pty.Winsize{Cols: 100, Rows: 40}))
	tb.Must(io.WriteString(screen, `until [ "$(stty size)" = "40 100" ]; do :; done; exit 7`+"\r"))(t)
	_, _ = io.Copy(io.Discard, screen)
	_ = cmd.Wait()
	tb.Equal(t, "exit code", cmd.ProcessState.ExitCode(), 7)
}
