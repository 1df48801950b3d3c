package patch_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/fs/overlay"
	"github.com/berth/berth/internal/storage/fs/patch"
	tb "github.com/berth/berth/internal/testbed"
)

// run runs a script in dir, with none of the machine's settings for git. "put" makes files, each with new content.
func run(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", `put() { for f; do mkdir -p "$(dirname "./$f")"; echo $SRANDOM >> "$f"; done; }
		commit() { git -c user.name=a -c user.email=a@b.test commit -qm a; }
		`+script)
	var problems strings.Builder
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &problems, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v: %s", script, err, &problems)
	}
	return string(out)
}

func viewOf(t *testing.T, dir string) overlay.View {
	return overlay.Merge(tb.Must(layer.HostFormat().Node(dir))(t))
}

// state returns all that git keeps of a file, or "" if there is none.
func state(t *testing.T, dir, name string) string {
	view := tb.Must(viewOf(t, dir).Walk(name))(t)
	switch {
	case view.IsFile():
		return fmt.Sprintf("%o %q", view.Top().Info().Mode&0o100, tb.Must(os.ReadFile(dir+"/"+name))(t))
	case view.Exists() && view.Top().Info().Mode.Type() == fs.ModeSymlink:
		return "link to " + view.Top().Info().Target
	}
	return ""
}

// seenByGit lists the files that are tracked or not ignored, in dir and in the repositories that git finds there.
func seenByGit(t *testing.T, dir string) (names []string) {
	for name := range strings.FieldsFuncSeq(run(t, dir, "git ls-files -z --cached --others --exclude-standard"), func(c rune) bool { return c == 0 }) {
		if _, err := os.Lstat(dir + "/" + name + "/.git"); err == nil {
			for _, inner := range seenByGit(t, dir+"/"+name) {
				names = append(names, strings.TrimSuffix(name, "/")+"/"+inner)
			}
		} else if state(t, dir, name) != "" {
			names = append(names, name)
		}
	}
	return names
}

// checkAgainstGit applies the diff of a turn. What git sees at either end must then be as after the turn, and the rest as before.
func checkAgainstGit(t *testing.T, setUp, turn string) {
	t.Helper()
	dir := t.TempDir()
	from, to, applied := dir+"/from", dir+"/to", dir+"/applied"
	run(t, dir, "mkdir to; cd to\n"+setUp+"\ncd "+dir+"; cp -a to from; cp -a to applied; cd to\n"+turn)
	text := tb.Must(patch.Diff(t.Context(), viewOf(t, from), viewOf(t, to), ""))(t)
	tb.Check(t, os.WriteFile(dir+"/patch", text, 0o644))
	if len(text) > 0 {
		run(t, applied, "GIT_DIR=/none git apply --whitespace=nowarn ../patch")
	}
	seen := slices.Concat(seenByGit(t, from), seenByGit(t, to))
	got, want := make(map[string]string), make(map[string]string)
	for name := range strings.SplitSeq(run(t, dir, `find from to applied -name .git -prune -o ! -type d -printf '%P\0'`), "\x00") {
		got[name], want[name] = state(t, applied, name), state(t, from, name)
		if slices.Contains(seen, name) {
			want[name] = state(t, to, name)
		}
	}
	if tb.Equal(t, "the patch, applied", got, want); !maps.Equal(got, want) {
		t.Logf("set-up: %s\nturn: %s", setUp, turn)
	}
}

func TestAgreesWithGit(t *testing.T) {
	const (
		forced = `echo dist > .gitignore; put dist/{a,b,gone,untracked,freed,deep/c} "dist/$(printf %0200d 1)"; git add -f dist/{a,b,gone,freed,deep,0*}; `
		edits  = `put dist/{a,untracked,freed,new,added,deep/c,deep/new}; rm dist/gone; chmod +x dist/b; git add -f dist/added`
	)
	for name, c := range map[string]struct{ setUp, turn string }{
		"tracked, though ignored": {"git init -q; " + forced, edits},
		"index version 3":         {"git init -q; " + forced + "git add -fN dist/untracked", edits},
		"index version 4":         {"git init -q; " + forced + "git update-index --index-version 4", edits},
		"SHA-256":                 {"git init -q --object-format=sha256; " + forced, edits},
		"a split index": {
			"git init -q; git config splitIndex.maxPercentChange 100; " + forced + `put dist/x{100..400}; git add -f dist/x*; git update-index --split-index
				git rm -qf --cached dist/freed dist/x{110..330}; put dist/a; git add -f dist/a`, edits + "; put dist/x*",
		},
		"a sparse index":      {"git init -q; " + forced + "put far/f; git add far; commit; git sparse-checkout set --sparse-index dist", edits},
		"no longer tracked":   {"git init -q; " + forced, "git rm -q --cached dist/a dist/b; put dist/a; rm dist/b"},
		"begins to ignore":    {"git init -q; put out/{gone,edited,same}", "echo out > .gitignore; rm out/gone; put out/{edited,new}"},
		"ceases to ignore":    {"git init -q; echo out > .gitignore; put out/{gone,edited,same}", "rm .gitignore out/gone; put out/{edited,new}"},
		"info/exclude":        {`git init -q; printf '*.tmp\n/top\n' > .git/info/exclude; echo '!keep.tmp' > .gitignore`, "put a.tmp keep.tmp top sub/{top,b.tmp}"},
		"a linked .gitignore": {"git init -q; echo a > rules; ln -s rules .gitignore", "put a"},
		"a linked .git":       {"git init -q; " + forced + "mv .git store; ln -s store .git; echo store > store/info/exclude", edits},
		"nested repositories": {
			`git init -q; printf '*.log\nvendor\n' > .gitignore; git init -q vendor/lib; git init -q app; cd app; echo own > .git/info/exclude; ` + forced,
			"put a.log own vendor/lib/f app/{a.log,own}; cd app; " + edits,
		},
		"a submodule": {
			"git init -q; echo lib > .gitignore; git init -q lib; cd lib; " + forced + `commit; cd ..; git submodule -q add -f ./lib lib; git submodule -q absorbgitdirs`,
			"cd lib; put f; " + edits,
		},
		"a linked worktree": {
			"git init -q; echo own > .git/info/exclude; " + forced + `git add .gitignore; commit; git worktree add -q side; echo 'gitdir: ../.git/worktrees/side' > side/.git`,
			"cd side; put own; " + edits,
		},
		"changes of type": {
			"git init -q; put file{1,2,3} dir{1,2}/f; ln -s file1 link1; ln -s dir1 link2; ln -s a link3",
			`rm -r file{1,2,3} dir{1,2} link?; ln -s $'a\n\xff' file1; put file2/f dir1 link1 link2/f; mkfifo file3; ln -s file2 dir2; ln -s b link3`,
		},
		"odd names and bytes": {
			`git init -q; put ' a ' $'b\r' 'c b/d'; printf 'a\r\n\\ b\r' > crlf; printf '\0a' | tee binary > gone; : > empty`,
			`chmod +x ' a ' 'c b/d' empty binary; put $'b\r' $'\xe9"\\\n' dev/null crlf; rm gone; : > 'new empty '; printf 'caf\351' > latin1; printf '\0b' > binary`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkAgainstGit(t, c.setUp, c.turn)
		})
	}
}

func TestRandomRulesAgreeWithGit(t *testing.T) {
	t.Parallel()
	pieces := []string{
		"a", "a", "b", "ab", "*", "*", "?", "/", "/", "/**/", "/**", "é", "\xff", " ", `\ `, `\`, `\*`, "[", "]", "-", "\r",
		"[a-b]", "[!a]", "[^b]", "[]a]", "[b-a]", "[a/]", "[a-]", `[\]]`, "[[:alpha:]]", "[[:punct:][:space:]]", "[[:no:]]", "[[:a]", "[é]",
	}
	names := []string{"a", "b", "ab", "é", "\xff", "a ", "*", "]", "-", `\`}
	r, files := rand.New(rand.NewPCG(1, 0)), make(map[string]string)
	for dir := range 400 {
		var rules string
		for range 1 + r.IntN(4) {
			rules += []string{"", "", "", "!", "**/"}[r.IntN(5)]
			for range 1 + r.IntN(3) {
				rules += pieces[r.IntN(len(pieces))]
			}
			rules += "\n"
		}
		files[fmt.Sprint(dir, "/.gitignore")] = rules
		for range 6 { // Only directories have these names, so no file is in the way of one.
			files[fmt.Sprint(dir, "/", []string{"", "aa/", "ba/", "aa/ba/", "ba/aa/aa/"}[r.IntN(5)], names[r.IntN(len(names))])] = "x"
		}
	}
	dir, view := tree(t, files)
	tb.Check(t, os.WriteFile(dir+"/../patch", tb.Must(patch.Diff(t.Context(), overlay.View{}, view, ""))(t), 0o644))
	got := strings.Split(run(t, dir, "git init -q; git apply --numstat -z ../patch | cut -z -f3"), "\x00")
	want := seenByGit(t, dir)
	for name := range files {
		if top, _, _ := strings.Cut(name, "/"); slices.Contains(got, name) != slices.Contains(want, name) {
			t.Errorf("under %q, git sees %q: %v", files[top+"/.gitignore"], name, slices.Contains(want, name))
		}
	}
}

func TestNamesThatGitRefuses(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	run(t, to, `put .GIT/f git~1 '.git ./f' 'a\.git' .git:x .github/f`)
	tb.Check(t, os.WriteFile(to+"/patch", tb.Must(patch.Diff(t.Context(), viewOf(t, from), viewOf(t, to), ""))(t), 0o644))
	tb.Equal(t, "applied", run(t, from, "git apply "+to+"/patch; find . -type f"), "./.github/f\n")
}

func TestHostileRepositories(t *testing.T) {
	for script, code := range map[string]string{
		"git init -q; truncate -s 1T .git/index":                                 "too_large",
		"truncate -s 1T .gitignore":                                              "too_large",
		"git init -q; mkfifo .git/index .gitignore; echo ../.. > .git/commondir": "",
		"ln -s .git .git":                  "",
		`printf 'gitdir: %0999d' 0 > .git`: "",
		`printf 'gitdir: a\0b' > .git`:     "",
		`git init -q; printf 'DIRC\0\0\0\4\377\377\377\377' > .git/index`:                            "",
		`printf '*a%.0s' {1..60} > .gitignore; echo b >> .gitignore; put $(printf 'a%.0s' {1..200})`: "",
		`(printf '*['; yes '[:' | head -n 1000000 | tr -d '\n'; echo 'x]') > .gitignore`:             "",
	} {
		dir := t.TempDir()
		run(t, dir, "put f; "+script)
		text, err := patch.Diff(t.Context(), overlay.View{}, viewOf(t, dir), "")
		if code == "" {
			tb.Check(t, err)
			tb.Contains(t, script, string(text), "+++ b/f\n")
		} else {
			tb.Equal(t, script, fault.Code(err), code)
		}
	}
}
