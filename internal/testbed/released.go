package testbed

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Freezing reports whether "make freeze" runs the tests, to record what a release promises.
func Freezing() bool { return os.Getenv("BERTH_FREEZE") != "" }

// InRepository returns the path of a file of the repository.
func InRepository(t testing.TB, name string) string {
	for dir := Must(os.Getwd())(t); dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, name)
		}
	}
	t.Fatal("the test runs outside the repository")
	return ""
}

// Promised fails the test for each line of released/name that is not among facts.
// When [Freezing], and none is lost, facts become the file.
func Promised(t testing.TB, name string, facts []string) {
	t.Helper()
	path := InRepository(t, "released/"+name)
	record := string(Must(os.ReadFile(path))(t))
	if record == "" && !Freezing() {
		t.Fatalf(`%s is empty: run "make freeze"`, path)
	}
	for line := range strings.Lines(record) {
		if line = strings.TrimSpace(line); !slices.Contains(facts, line) {
			t.Errorf("a release has promised what no longer holds: %s", line)
		}
	}
	if Freezing() && !t.Failed() {
		lines := slices.Compact(slices.Sorted(slices.Values(facts)))
		Check(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	}
}
