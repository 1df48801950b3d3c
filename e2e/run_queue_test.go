package e2e

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	tb "github.com/berth/berth/internal/testbed"
)

func TestRunAsksQuestions(t *testing.T) {
	t.Parallel()
	term := terminal{t, []string{"BERTH_URL=" + sharedServer(t).url}}
	asked := term.run("2\n\n7 of them\n", "run", "--cli", "claude", "--questions", "ASK Which colour? red | blue ;; How many?").want(t, 0, "Which colour?\n  1. red\n  2. blue\n")
	tb.Contains(t, "what the agent was told", asked.stdout, "Answer: blue", "Answer: 7 of them")
	tb.Contains(t, "with no input", term.run("", "run", "--chat", asked.chat(), "ASK Why?").want(t, 0).stdout, "nobody at a terminal")
	term.run("", "run", "--when-busy", "queue", "hi").want(t, 1, "needs --chat")
}

func TestRunQueuesWhatIsTyped(t *testing.T) {
	t.Parallel()
	term := terminal{t, []string{"BERTH_URL=" + sharedServer(t).url, "NO_COLOR=1"}}
	chat := term.run("", "run", "--cli", "claude", "TEXT").want(t, 0).chat()
	// session runs a slow turn at a terminal. Each pair is a text to wait for, and the keys to press then.
	session := func(pairs ...string) (rest string, code int) {
		cmd := term.command("run", "--chat", chat, "SLOW 5000")
		keys := tb.Must(pty.Start(cmd))(t)
		defer keys.Close()
		screen := bufio.NewReader(keys)
		for i := 0; i < len(pairs); i += 2 {
			for shown := ""; !strings.HasSuffix(shown, pairs[i]); {
				shown += string(tb.Must(screen.ReadByte())(t))
			}
			tb.Must(io.WriteString(keys, pairs[i+1]))(t)
		}
		end, _ := io.ReadAll(screen) // A terminal ends with an error.
		_ = cmd.Wait()
		return string(end), cmd.ProcessState.ExitCode()
	}

	rest, code := session("w0", "SAY later\n", "waiting (queue)", "/interrupt SAY sooner\n")
	_, rest, _ = strings.Cut(rest, "> SAY sooner\r\nsooner\r\n")
	tb.Contains(t, "after the interrupting turn", rest, "> SAY later\r\nlater\r\n")
	tb.Equal(t, "the exit code", code, 0)

	_, code = session("w0", "SAY never\n", "waiting (queue)", "\x03")
	tb.Equal(t, "the exit code after Ctrl-C", code, 130)
	tb.Equal(t, "a posted message's answer", term.run("", "run", "--chat", chat, "--when-busy", "queue", "SAY last").want(t, 0).stdout, "last\n")
	tb.Contains(t, "the turns", term.run("", "chats", "show", chat).stdout, "[6] > SAY last")
}
