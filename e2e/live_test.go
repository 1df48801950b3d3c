//go:build live

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/claude"
	"github.com/berth/berth/internal/agent/driver/codex"
	"github.com/berth/berth/internal/agent/driver/gemini"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

// liveMessage has an answer that only a command can find. Its first line suits the scripted model too.
const liveMessage = "SHELL head -c 6 /dev/urandom | od -An -tx1 | tr -d ' ' | sed 's/^/code-/'\n" +
	"Run the command that follows the first word above, once, and repeat its output to me exactly."

var liveCode = regexp.MustCompile(`code-[0-9a-f]{12}`)

// TestLive runs one turn on each CLI whose provider has a key in the environment. It costs money.
func TestLive(t *testing.T) {
	clis := []driver.Info{gemini.Driver{}.Info(), codex.Driver{}.Info(), claude.Driver{}.Info()}
	providers := tb.Must(model.FromEnv(os.Getenv))(t)
	var missing []string
	for _, cli := range clis {
		if p := providers[cli.API.ID]; p.Key == "" {
			t.Logf("%s is not tried: %s is not set.", cli.Name, p.KeyVariable())
			missing = append(missing, p.KeyVariable())
			continue
		}
		t.Run(cli.Name, func(t *testing.T) { checkLiveTurn(t, cli.Name) })
	}
	if len(missing) == len(clis) {
		t.Fatalf("There is no model key. Set at least one of %s.", strings.Join(missing, ", "))
	}
}

func checkLiveTurn(t *testing.T, cli string) {
	dir := tb.TempDir(t)
	cmd := exec.CommandContext(t.Context(), tb.Binary(t), "run", "--json", "--cli", cli, "--data-dir", dir+"/data", liveMessage)
	// The user's keys and URLs, but not their server or database.
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "BERTH_") || strings.HasPrefix(entry, "SANDBOX_SNAPSHOT_ID=")
	}), "BERTH_CACHE_DIR="+tb.CacheDir())
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, stdout, &stderr)
	}
	var events tb.Events
	for line := range bytes.Lines(stdout) {
		var e event.Event
		tb.Check(t, json.Unmarshal(line, &e))
		events = append(events, e.Data)
	}
	finished := tb.Only[event.TurnFinished](t, events)
	t.Logf("%+v: %q", finished.Usage, events.Text())
	tb.Equal(t, "status", finished.Status, event.Completed)
	if finished.Usage.InputTokens == 0 || finished.Usage.OutputTokens == 0 {
		t.Error("the turn reports no tokens")
	}
	if !slices.ContainsFunc(tb.Of[event.ToolFinished](events), func(tool event.ToolFinished) bool {
		code := liveCode.FindString(tool.Output)
		return code != "" && strings.Contains(events.Text(), code)
	}) {
		t.Errorf("the answer does not repeat a command's output:\n%s", stdout)
	}
}
