package fault_test

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	tb "github.com/berth/berth/internal/testbed"
)

// The codes are a promise, which docs/api.md makes in its tables of failed turns and of errors.
func TestReleasedCodes(t *testing.T) {
	var source strings.Builder
	for _, tree := range []fs.FS{os.DirFS("../.."), os.DirFS("../../../cmd")} {
		err := fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			text, err := fs.ReadFile(tree, name)
			source.Write(text)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	doc, err := os.ReadFile("../../../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	tables := regexp.MustCompile("(?m)^\\| (A failed turn's|Status \\|) `code`.*\n((?:\\|.*\n)+)").FindAllSubmatch(doc, -1)
	if len(tables) != 2 {
		t.Fatalf("docs/api.md has %d tables of codes", len(tables))
	}
	code := regexp.MustCompile("`(\\w+)`")
	var codes []string
	for _, table := range tables {
		for _, match := range code.FindAllStringSubmatch(string(table[2]), -1) {
			if codes = append(codes, match[1]); !strings.Contains(source.String(), `"`+match[1]+`"`) {
				t.Errorf("no error has the code %s", match[1])
			}
		}
	}
	// These go only to a sandbox, or out in another dialect's shape.
	elsewhere := strings.Fields("bad_request not_found command_stdin_offset command_stdin_timeout command_stdin_unavailable call_exists no_turn no_browser executable_not_found sandbox_has_chat sandbox_stopped source_failed unsupported_option")
	for _, match := range regexp.MustCompile(`fault\.\w+\.New\("(\w+)"`).FindAllStringSubmatch(source.String(), -1) {
		if !slices.Contains(codes, match[1]) && !slices.Contains(elsewhere, match[1]) {
			t.Errorf("docs/api.md lacks the code %s", match[1])
		}
	}
	tb.Promised(t, "codes.txt", codes)
}
