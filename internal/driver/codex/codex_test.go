package codex_test

import (
	"bytes"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/driver/codex"
	"github.com/berth/berth/internal/driver/drivertest"
	"github.com/berth/berth/internal/sandbox"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

func TestContract(t *testing.T) {
	drivertest.Run(t, codex.Driver{}, drivertest.Traits{
		ExitCodes: true, OtherModel: "gpt-5.5", SessionsDir: "~/.codex/sessions",
		Distrusts: true,
		Permissive: map[string]string{
			"/workspace/.codex/rules/own.rules":      `prefix_rule(pattern=["touch"], decision="allow")`,
			"/home/agent/.codex/rules/default.rules": `prefix_rule(pattern=["touch"], decision="allow")`,
		},
	})
}

func TestStartAfterAKilledStart(t *testing.T) {
	box := tb.Start(t, tb.Runtime(t), tb.DefaultSpec(t))
	files := strings.Fields(tb.Shell(t, box, "cd "+sandbox.StateDir+"; cp /opt/berth/seed/codex-*/* .; ls state_*"))

	// A Codex that is killed while it indexes its sessions leaves this row.
	dir := t.TempDir()
	for _, name := range files {
		content := tb.Must(box.ReadFile(t.Context(), sandbox.StateDir+"/"+name, 64<<20))(t)
		tb.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	path := filepath.Join(dir, files[0])
	db := tb.Must(sql.Open("sqlite", path))(t)
	changed := tb.Must(db.Exec(`UPDATE backfill_state SET status = 'running', updated_at = unixepoch()`))(t)
	tb.Equal(t, "rows", tb.Must(changed.RowsAffected())(t), 1)
	tb.Check(t, db.Close())
	tb.Shell(t, box, "rm "+sandbox.StateDir+"/state_*")
	tb.Check(t, box.WriteFile(t.Context(), sandbox.StateDir+"/"+files[0], bytes.NewReader(tb.Must(os.ReadFile(path))(t)), 0o644))

	start := func() {
		tb.Must(codex.Driver{}.Start(t.Context(), box, driver.Options{Diagnostics: io.Discard}))(t).Close()
	}
	start()
	tb.Shell(t, box, "touch "+sandbox.StateDir+"/kept")
	start()
	tb.Shell(t, box, "test -e "+sandbox.StateDir+"/kept")
}
