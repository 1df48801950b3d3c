package scripted

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// changeApp has the model edit the app in dir, whose dev server is up, and returns its page and its styles.
func changeApp(t *testing.T, dir, words string) string {
	t.Helper()
	found := "app=0 server=0"
	if _, err := os.Stat(filepath.Join(dir, "package.json")); err != nil {
		found = "app=1 server=1"
	}
	cmd := exec.Command("sh", "-c", app(words, []string{found}).call.command+"; cat "+pageFile+" "+styleFile)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil || !succeeded(string(out)) {
		t.Fatalf("%q: %v\n%s", words, err, out)
	}
	return string(out)
}

func TestAppEdits(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		words, text string
		count       int
	}{
		{"Build me a to-do list.", "<h1>To-do list</h1>", 1},
		{"Add another list", "<Todos />", 2},
		{"And a clock", "import Todos", 1},
		{`Make it green, and say "Dark times"`, "--accent: seagreen;", 1},
		{"Add a counter", "color-scheme: light;", 1},
		{"Make it dark", "<h1>Dark times</h1>", 1},
		{"it's <b>|{a} & \\1\n$HOME", `<h1>It's &lt;b&gt;|&#123;a&#125; &amp; \1 $HOME</h1>`, 1},
		{`Call it "Tea, hot"`, "<h1>Tea, hot</h1>", 1},
		{"Call it Tea, and make it red", "<h1>Tea</h1>", 1},
		{"Break it", bug, 1},
		{`Fix this: "bug" at a red button`, bug, 0},
	} {
		if files := changeApp(t, dir, c.words); strings.Count(files, c.text) != c.count {
			t.Errorf("after %q, want %q %d times in:\n%s", c.words, c.text, c.count, files)
		}
	}
}

func TestAppWaitsForItsPackages(t *testing.T) {
	next := func(outputs ...string) reply {
		return app("", append([]string{"app=1 server=1", "exit=0"}, outputs...))
	}
	if r := next("still running"); r.call == nil || r.call.command != install {
		t.Errorf("an install that has not ended led to %+v", r)
	}
	if r := next("still running", "exit=0"); r.call == nil || r.call.tool != "add_service" {
		t.Errorf("an install that has ended led to %+v", r)
	}
	if text := strings.Join(next("no such package exit=1").words, ""); !strings.Contains(text, "no such package") {
		t.Errorf("an install that has failed led to %q", text)
	}
}
