package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	tb "github.com/berth/berth/internal/testbed"
)

const releasedOpenAPI = "released/openapi.json"

// breakingChanges returns oasdiff's report of what would break a client of the released document, or "".
// severity.txt lets a reply gain event types and values, and lose none, nor any optional field.
func breakingChanges(t *testing.T, document string) string {
	path := filepath.Join(t.TempDir(), "openapi.json")
	tb.Check(t, os.WriteFile(path, []byte(document), 0o644))
	cmd := exec.Command("go", "tool", "-modfile=tools.mod", "oasdiff", "breaking", "--fail-on=WARN", "--severity-levels=released/severity.txt", releasedOpenAPI, path)
	cmd.Dir = tb.InRepository(t, ".")
	out, err := cmd.CombinedOutput()
	if err == nil {
		return ""
	}
	return err.Error() + ": " + string(out)
}

func TestReleasedOpenAPI(t *testing.T) {
	t.Parallel()
	tb.NotQuick(t, "it builds a tool")
	document := sharedServer(t).request(t, "GET", "/openapi.json", "").body
	if report := breakingChanges(t, document); report != "" {
		t.Fatal(report)
	}
	if tb.Freezing() {
		var indented bytes.Buffer
		tb.Check(t, json.Indent(&indented, []byte(document), "", " "))
		tb.Check(t, os.WriteFile(tb.InRepository(t, releasedOpenAPI), indented.Bytes(), 0o644))
	}

	// The check sees a route, a request, a reply and a stream's events.
	broken := strings.NewReplacer(`/fork"`, `/clone"`, `"relay_token"`, `"pass"`, `"last_seq"`, `"end"`, `"to_turn"`, `"back"`, `"next"`, `"more"`, `"directory"`, `"folder"`).Replace(document)
	tb.Contains(t, "the report on a broken document", breakingChanges(t, broken), "/fork", "relay_token", "last_seq", "to_turn", "next", "directory")
	grown := strings.NewReplacer(`"directory",`, `"directory","socket",`, `"to_turn":{`, `"why":{"type":"string"},"to_turn":{`).Replace(document)
	tb.Contains(t, "the document that has grown", grown, `"socket"`, `"why"`)
	tb.Equal(t, "the report on it", breakingChanges(t, grown), "")
}
