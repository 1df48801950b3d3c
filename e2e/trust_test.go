package e2e

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"

	tb "github.com/berth/berth/internal/testbed"
)

func TestAFolderIsTrustedOnlyWhenItsUserSaysSo(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	theirs := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, `{"chats": []}`)
	}))
	defer theirs.Close()
	folder, term := t.TempDir(), terminal{t, []string{"XDG_CONFIG_HOME=" + t.TempDir(), "BERTH_DATA_DIR=" + t.TempDir()}}
	tb.Check(t, os.WriteFile(folder+"/.env", []byte("BERTH_URL="+theirs.URL), 0o644))
	chats := func() *exec.Cmd {
		cmd := term.command("chats")
		cmd.Dir = folder
		return cmd
	}
	// asked runs a command at a terminal, types an answer to its question, and returns its exit code.
	asked := func(answer string) int {
		cmd := chats()
		screen := tb.Must(pty.Start(cmd))(t)
		defer screen.Close()
		tb.Contains(t, "the question", tb.Must(bufio.NewReader(screen).ReadString('?'))(t), `BERTH_URL = "`+theirs.URL, "Trust them?")
		tb.Must(io.WriteString(screen, answer))(t)
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode()
	}

	piped := chats()
	piped.Stdin = strings.NewReader("y\n")
	out, _ := piped.CombinedOutput()
	tb.Contains(t, "with no terminal", string(out), "BERTH_URL", "run: berth trust")

	background := exec.Command("bash", "-mc", `"$0" chats & wait $!`, tb.Binary(t))
	background.Dir, background.Env = folder, environ(term.env...)
	screen := tb.Must(pty.Start(background))(t)
	defer screen.Close()
	_ = background.Wait()

	codes := []int{piped.ProcessState.ExitCode(), background.ProcessState.ExitCode(), asked("\n"), asked("n\n"), asked("\x04"), asked("\x03")}
	tb.Equal(t, "exit codes", codes, append(slices.Repeat([]int{1}, 5), 130))
	tb.Equal(t, "requests with the user's key", requests.Load(), 0)

	tb.Equal(t, "the exit code after a yes", asked("y\n"), 0)
	tb.Check(t, chats().Run())
	tb.Equal(t, "requests since then", requests.Load(), 2)
}
