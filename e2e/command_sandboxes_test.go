package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

func TestSandboxCommands(t *testing.T) {
	t.Parallel()
	s, dir := newServer(t).as(t, "team"), t.TempDir()
	term := terminal{t, []string{"BERTH_URL=" + s.url, "BERTH_TOKEN=" + s.key, "BERTH_DATA_DIR=" + dir}}
	run := func(stdin string, args ...string) string {
		t.Helper()
		return strings.TrimSpace(term.run(stdin, append([]string{"sandboxes"}, args...)...).want(t, 0).stdout)
	}
	made := term.run("", "sandboxes", "create", "dev", "--env", "A=b,c=d", "--tag", "team=x", "--port", "3000", "--timeout", "1h", "--keep-snapshots", "5", "--memory", "256").want(t, 0)
	box := tb.Must(s.Sandbox(t.Context(), "dev"))(t)
	tb.Equal(t, "its id", made.want(t, 0, box.Routes[0].URL).stdout, box.ID+"\n")
	tb.Contains(t, "show", run("", "show", "dev"), `"timeout_seconds": 3600`, `"keep": 5`, `"memory_mb": 256`, box.Routes[0].URL)
	run("", "extend", "dev", "1m")
	run("", "update", "dev", "--env", "B=1", "--tag", "old=1", "--cpus", "1", "--port", "4000", "--snapshot-ttl", "1h")
	run("", "update", "dev", "--remove-env", "B", "--remove-tag", "old", "--remove-port", "3000")
	box = tb.Must(s.Sandbox(t.Context(), "dev"))(t)
	tb.Equal(t, "updated", []any{box.EnvNames, box.Tags, len(box.Routes), box.Routes[0].Port, box.Resources, box.Retention, box.Persistent, box.TimeoutSeconds},
		[]any{[]string{"A"}, map[string]string{"team": "x"}, 1, 4000, berth.Resources{CPUs: 1, MemoryMB: 256}, berth.Retention{Keep: 5, TTLSeconds: new(3600)}, true, 3600})

	tb.Check(t, os.WriteFile(dir+"/word", []byte("one"), 0o644))
	run("", "put", "dev", dir+"/word", "src/")
	run("two", "put", "dev", "-", "piped")
	tb.Equal(t, "exec", run("in ", "exec", "dev", "--", "sh", "-c", `cat - src/word piped; echo " $A"`), "in onetwo b,c=d")
	term.run("", "exec", "dev", "--", "sh", "-c", "exit 9").want(t, 9)
	tb.Contains(t, "files", run("", "files", "dev", "src"), "src/word")
	run("", "download", "dev", "src", "-o", dir)
	tb.Equal(t, "downloaded", string(tb.Must(os.ReadFile(dir+"/src/word"))(t)), "one")

	snapshot := run("", "snapshot", "dev", "--ttl", "1h")
	run("", "resume", "dev")
	run(term.run("", "sandboxes", "export", "dev", "--path", "src").want(t, 0).stdout, "import", "dev", "-", "--path", "copy")
	run("", "fork", "dev", "try")
	run("", "stop", "dev", "try")
	run("", "rollback", "dev", snapshot)
	tb.Equal(t, "the files of each", run("", "exec", "dev", "ls")+" | "+run("", "exec", "try", "ls"), "piped\nsrc | copy\npiped\nsrc")
	tb.Contains(t, "sessions", run("", "sessions", "dev"), "requested", "snapshot")
	tb.Contains(t, "snapshots", run("", "snapshots", "dev", "--json"), `"id":"`+snapshot, `"automatic":true`)
	tb.Equal(t, "listed", strings.Fields(run("", "--tag", "team=x", "--name-prefix", "t"))[5:8], []string{"try", "running", "true"})
	term.run("", "services", "add", "try", "idle", "--", "sleep", "1000").want(t, 0)
	tb.Contains(t, "services", term.run("", "services", "list", "try").want(t, 0).stdout, "sleep 1000")

	s.chat(t, berth.ChatOptions{ID: "try"})
	tb.Equal(t, "a chat of the same name", term.run("", "exec", "try", "ls").want(t, 0).stdout, "")
	term.run("", "exec", "nope", "ls").want(t, 1, `no chat "nope"`, `no sandbox "nope"`)
	term.run("", "sandboxes", "create", "dev").want(t, 1, "already exists")
	term.run("", "sandboxes", "create", "--timeout", "5").want(t, 2, "not a duration")
	term.run("", "sandboxes", "put", "dev", dir).want(t, 1, "is a directory", "sandboxes import")
	run("", "rm", "dev", "try")
	tb.Equal(t, "left", run("", "list", "--json", "--tag", "team=x"), "")
}

// Each command here runs a server for its own duration.
func TestSandboxCommandsWithNoServer(t *testing.T) {
	t.Parallel()
	needBinary(t)
	term := terminal{t, []string{"BERTH_DATA_DIR=" + tb.TempDir(t), "BERTH_TOKEN="}}
	term.run("", "sandboxes", "create", "dev").want(t, 0)
	term.run("kept", "exec", "dev", "tee", "word").want(t, 0)
	tb.Equal(t, "the file", term.run("", "sandboxes", "download", "dev", "word", "-o", "-").want(t, 0).stdout, "kept")
}
