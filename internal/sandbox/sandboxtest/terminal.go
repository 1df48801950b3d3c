package sandboxtest

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/berth/berth/internal/sandbox"
	tb "github.com/berth/berth/internal/testbed"
)

func checkTerminal(t *testing.T, s subject) {
	var screen bytes.Buffer
	script := `read -r word; until [ "$(stty size)" = "40 100" ]; do :; done; seq 20000; echo "$word"; { : >/dev/tty; } 2>/dev/null && exit 7; exit 8`
	p := tb.Must(s.Start(t.Context(), sandbox.Command{Args: []string{"bash", "-c", script}, Stdout: &screen, Terminal: &sandbox.Size{Cols: 80, Rows: 24}}))(t)
	for _, b := range []byte("日本🙂\n") {
		tb.Must(p.Stdin.Write([]byte{b}))(t)
	}
	tb.Check(t, p.Resize(sandbox.Size{Cols: 100, Rows: 40}))
	tb.Equal(t, "exit code", tb.Must(p.Wait())(t), map[Kernel]int{Linux: 7, GVisor: 8}[s.kernel]) // That runsc has no /dev/tty.
	tb.Contains(t, "the end of the screen", screen.String()[max(0, screen.Len()-40):], "20000\r\n日本🙂\r\n")
}

func checkPorts(t *testing.T, s subject) {
	_, err := s.Dial(t.Context(), 8123)
	if _, inside := errors.AsType[*sandbox.Error](err); !inside {
		t.Fatalf("a closed port gives %v", err)
	}
	const server = `use IO::Socket::INET; $c = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8123", Listen => 1)->accept; print $c uc readline $c`
	tb.Must(s.Start(t.Context(), sandbox.Command{Args: []string{"perl", "-e", server}}))(t)
	tb.Eventually(t, "it listens", func() bool { return slices.Equal(tb.Must(s.Ports(t.Context()))(t), []uint16{8123}) })
	conn := tb.Must(s.Dial(t.Context(), 8123))(t)
	defer conn.Close()
	tb.Must(io.WriteString(conn, "ping\n"))(t)
	tb.Equal(t, "its answer", string(tb.Must(io.ReadAll(conn))(t)), "PING\n")
}
