package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	tb "github.com/berth/berth/internal/testbed"
)

func TestLinksInDocs(t *testing.T) {
	t.Parallel()
	code, link := regexp.MustCompile("(?ms)^```.*?^```"), regexp.MustCompile(`\]\(([^):]*)\)`)
	read := func(path string) string { return code.ReplaceAllString(string(tb.Must(os.ReadFile(path))(t)), "") }
	anchors := func(path string) (list []string) {
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(read(path), -1) {
			list = append(list, regexp.MustCompile(`[^\w-]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(heading[1]), " ", "-"), ""))
		}
		return list
	}
	for _, pattern := range []string{"../*.md", "../*/*.md", "../examples/*/*.md"} {
		for _, page := range tb.Must(filepath.Glob(pattern))(t) {
			if name, ok := strings.CutPrefix(page, "../docs/"); ok && !strings.Contains(read("../README.md"), "](docs/"+name+") |") {
				t.Errorf("the README's table lacks %s", name)
			}
			for _, match := range link.FindAllStringSubmatch(read(page), -1) {
				target, anchor, _ := strings.Cut(match[1], "#")
				path := page
				if target != "" {
					path = filepath.Join(filepath.Dir(page), target)
				}
				if _, err := os.Stat(path); err != nil || anchor != "" && !slices.Contains(anchors(path), anchor) {
					t.Errorf("%s: %s leads nowhere", page, match[1])
				}
			}
		}
	}
}

// samples returns a page's blocks of code in one language.
func samples(t *testing.T, page, language string) (blocks []string) {
	text := string(tb.Must(os.ReadFile(tb.InRepository(t, page)))(t))
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// The README's TypeScript is run by the SDK's tests.
func TestReadme(t *testing.T) {
	t.Parallel()
	needBinary(t)
	dir := tb.TempDir(t)
	tb.Check(t, os.Mkdir(dir+"/bin", 0o755))
	tb.Check(t, os.Symlink(tb.Binary(t), dir+"/bin/berth"))
	ln := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	address := ln.Addr().String()
	tb.Check(t, ln.Close())

	// The binary is built, and the tests are running: of a make target, only what it has berth do is left.
	const prelude = `trap 'kill $(jobs -p); wait' EXIT
		make() { recipe=$(command make --dry-run -C "$REPOSITORY" "$@"); eval "$(grep '^bin/berth ' <<< "$recipe")"; }
		sleep() { kill -0 $! && command sleep 0.1; }
	`
	script := prelude + strings.ReplaceAll(strings.Join(samples(t, "README.md", "sh"), ""), "127.0.0.1:8470", address)
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.WaitDelay = dir, time.Minute
	cmd.Env = environ("REPOSITORY="+tb.InRepository(t, "."), "BERTH_LISTEN="+address, "XDG_DATA_HOME="+dir,
		"BERTH_TOKEN=", "OPENAI_API_KEY=", "GEMINI_API_KEY=", "ANTHROPIC_API_KEY=")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	tb.Contains(t, "the output", string(out), "2 3 5 7 11 13 17 19 23 29", tb.Greeting+"\n")
	for line := range strings.Lines(samples(t, "README.md", "json")[0]) {
		if !regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")).Match(out) {
			t.Errorf("no line is like %s\n%s", line, out)
		}
	}
}
