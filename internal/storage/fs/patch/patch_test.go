package patch_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/fs/overlay"
	"github.com/berth/berth/internal/storage/fs/patch"
	tb "github.com/berth/berth/internal/testbed"
)

func tree(t *testing.T, files map[string]string) (string, overlay.View) {
	dir := t.TempDir()
	for name, content := range files {
		tb.Check(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755))
		tb.Check(t, os.WriteFile(dir+"/"+name, []byte(content), 0o644))
	}
	return dir, overlay.Merge(tb.Must(layer.HostFormat().Node(dir))(t))
}

func TestIgnoresWhatGitDoes(t *testing.T) {
	for _, rules := range []string{
		"logs/**\n!logs/keep", "[!a]x", "abc/**/", "*\n!*/\n!*.go", "/ax\nbuild/", "**/build\n#bx", "src/**/x.o", "src/*", "?x  \r\n\\#c", "logs\n!logs/keep", "[a-b]x\nf/",
	} {
		files := map[string]string{".gitignore": rules, "sub/.gitignore": "!ax\n/f"}
		for name := range strings.FieldsSeq("logs/keep logs/old ax bx #c abc/f abc/d/f src/a.go src/x.o src/build/x.o sub/ax sub/f sub/d/f") {
			files[name] = "x"
		}
		dir, view := tree(t, files)
		var got []string
		for _, match := range regexp.MustCompile(`(?m)^diff --git a/(\S+)`).FindAllSubmatch(tb.Must(patch.Diff(t.Context(), overlay.View{}, view, ""))(t), -1) {
			got = append(got, string(match[1]))
		}
		want := tb.Must(exec.Command("sh", "-c", `cd "$0"; git init -q; git ls-files --others --exclude-per-directory=.gitignore`, dir).Output())(t)
		tb.Equal(t, rules, slices.Sorted(slices.Values(got)), slices.Sorted(strings.FieldsSeq(string(want))))
	}
}

func TestScatteredEditsStaySmall(t *testing.T) {
	var before, after strings.Builder
	for i := range 2000 {
		fmt.Fprintln(&before, "line", i)
		fmt.Fprintln(&after, map[bool]string{true: "changed", false: "line"}[i%10 == 0], i)
	}
	_, from := tree(t, map[string]string{"f": before.String()})
	_, to := tree(t, map[string]string{"f": after.String()})
	tb.Equal(t, "lines removed", strings.Count(string(tb.Must(patch.Diff(t.Context(), from, to, ""))(t)), "\n-line"), 200)
}
