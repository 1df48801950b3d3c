package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// A lender runs "berth run --dir" on one folder, in one chat.
type lender struct {
	terminal
	dir  string
	chat *berth.Chat
}

// lend makes a folder with a script, and lends its subdirectory sub.
func lend(t *testing.T, sub, script string) lender {
	s, dir := sharedServer(t), t.TempDir()
	inDir(t, dir, script)
	return lender{terminal{t, []string{"BERTH_URL=" + s.url, "GIT_CONFIG_GLOBAL=/dev/null"}}, dir + "/" + sub, s.chat(t, berth.ChatOptions{})}
}

// work has the agent run a script.
func (l lender) work(script string, flags ...string) outcome {
	return l.run("", append([]string{"run", "--chat", l.chat.ID, "--dir", l.dir, "SHELL " + script}, flags...)...)
}

// meanwhile is work with --apply, during which the user runs a script of their own.
func (l lender) meanwhile(agent, user string) outcome {
	done := make(chan outcome)
	go func() {
		done <- l.work("touch /tmp/begun; until rm /tmp/go 2>/dev/null; do sleep 0.02; done; "+agent, "--apply")
	}()
	shell(l.t, l.chat, "until rm /tmp/begun 2>/dev/null; do sleep 0.02; done")
	inDir(l.t, l.dir, user)
	shell(l.t, l.chat, "touch /tmp/go")
	return <-done
}

const listContents = `grep -r . --exclude-dir=.git | LC_ALL=C sort | xargs`

func (l lender) here() string  { return strings.TrimSpace(inDir(l.t, l.dir, listContents)) }
func (l lender) there() string { return shell(l.t, l.chat, listContents) }

func TestRunSendsWhatGitWould(t *testing.T) {
	t.Parallel()
	l := lend(t, "app", `git init -q; printf 'node_modules\n*.log\n' > .gitignore; echo own > .git/info/exclude; echo 1 > above; mkdir -p app/{dist,deep,moved,data}; cd app
		echo dist > .gitignore; echo 1 | tee tracked deleted dist/{forced,built} .env deep/.env.local moved/f > a.log; ln -s tracked link; ln -s ../above out; git add -f dist/forced
		git init -q lib; (cd lib; echo 1 | tee f .env > x.log; commit); commit; git init -q nested; echo 1 | tee new own data/token > nested/f
		rm -r deleted moved; mkdir ../else; echo 1 > ../else/f; ln -s ../else moved`)
	before := inDir(t, l.dir, printTree)
	result := l.work(`mkdir node_modules; echo 2 | tee -a dist/forced lib/f node_modules/x own .env '.git ' a.log > added; mv tracked renamed; ln -s /etc etc`,
		"--data-dir", l.dir+"/data").want(t, 0, "sent 8 files", `not sent: "moved" "out"`, `patch: ".env" ".git "`, `patch: "etc"`, "Tool said")
	tb.Equal(t, "what was sent", shell(t, l.chat, `grep -rl ^1 | sort | xargs; readlink link`), "dist/forced lib/f lib/x.log nested/f new renamed\ntracked")
	tb.Equal(t, "the folder", inDir(t, l.dir, printTree), before)
	tb.Equal(t, "the patch comes first", strings.HasPrefix(result.stdout, "diff --git"), true)
	tb.Check(t, os.WriteFile(l.dir+"/../p", []byte(result.stdout), 0o644))
	tb.Equal(t, "the patch", inDir(t, l.dir, "git apply --numstat ../p | xargs; git apply ../p; cat dist/forced renamed | xargs"),
		"1 0 app/added 1 0 app/dist/forced 1 0 app/lib/f 0 0 app/renamed\n1 2 1\n")
	tb.Equal(t, "once it is applied", l.work("true", "--data-dir", l.dir+"/data").want(t, 0, "sent 0 files", "no file has changed").stdout, "")
}

func TestRunGoesOnWithAFolder(t *testing.T) {
	t.Parallel()
	l := lend(t, "", `mkdir -p dir pkg/sub; echo '*.log' > .gitignore; echo 1 | tee a b c dir/f pkg/sub/f x.log > $'\xff'; chmod 600 a`)
	shell(t, l.chat, "echo 0 > snapshots")
	l.work(`echo 2 > a; chmod +x a; rm c; echo 2 > new`, "--file", l.dir+"/x.log").want(t, 0, "sent 7 files")
	inDir(t, l.dir, `echo 3 > b; rm -r dir pkg $'\xff'; echo 3 > dir`)
	l.work(`test ! -e pkg && rm b && mkdir b && echo 4 > b/f`, "--apply").want(t, 0, "sent 2 files, and deleted 3 files")
	tb.Equal(t, "the work of both turns", l.here(), ".gitignore:*.log a:2 b/f:4 dir:3 new:2 x.log:1")
	tb.Equal(t, "its mode", inDir(t, l.dir, "stat -c %a a"), "700\n")
	l.work("true", "--dir", l.dir+"/b").want(t, 1, "was given another folder")

	inDir(t, l.dir, "echo 1 > a")
	l.work("echo 5 > new").want(t, 0, "sent 1 file\n")
	inDir(t, l.dir, "echo 6 > new")
	l.work("rm -r b; ln -s dir b", "--apply").want(t, 0, `replace the chat's own, which its earlier turns still have: "new"`)
	tb.Equal(t, "the chat", l.there(), ".gitignore:*.log a:1 dir:3 new:6 snapshots:0 uploads/x.log:1")
	tb.Equal(t, "a link", inDir(t, l.dir, "readlink b"), "dir\n")

	tb.Check(t, l.chat.Rewind(t.Context(), 1))
	l.work("true", "--apply").want(t, 0)
	tb.Equal(t, "after a rewind", l.here(), ".gitignore:*.log a:1 dir:3 new:6 x.log:1")
}

func TestApplyKeepsEditsMadeMeanwhile(t *testing.T) {
	t.Parallel()
	l := lend(t, "in", `mkdir -p in/dir outside; cd in; git init -q; printf '%s\r\n' {1..9} > long; echo 1 | tee same gone other > dir/f`)
	l.meanwhile("sed -i s/9/nine/ long; echo 2 > same", "sed -i s/1/one/ long; echo 2 | tee same > other").want(t, 0)
	tb.Equal(t, "edits of other lines", inDir(t, l.dir, "sed -n '1p;$p' long; rm long; cat other"), "one\r\nnine\r\n2\n")

	clash := l.meanwhile("rm gone; echo agent | tee same other new > dir/new", "rm -r dir; ln -s ../outside dir; echo user | tee gone same > new")
	tb.Contains(t, "the patch", clash.want(t, 1, "nothing was applied", `"dir/new" "gone" "new" "same"`).stdout, "+agent")
	tb.Equal(t, "the folder", l.here()+inDir(t, l.dir, "ls ../outside"), "gone:user new:user other:2 same:user")
}

func TestRunWithAFolderAndNoChat(t *testing.T) {
	t.Parallel()
	l := lend(t, "scratch", `git init -q; echo scratch > .gitignore; mkdir scratch; echo 1 > scratch/a`)
	result := l.run("", "run", "--dir", l.dir, "--apply", "--json", "SHELL cp a b").want(t, 0, "--apply --chat")
	l.run("", "chats", "remove", result.chat()).want(t, 0)
	lines := reply{body: result.stdout}.lines(t)
	tb.Equal[any](t, "the last line", lines[len(lines)-1]["type"], "patch")
	tb.Equal(t, "a folder that its repository ignores", l.here(), "a:1 b:1")
	l.run("", "run", "--apply", "TEXT").want(t, 1, "--dir")
	l.run("", "run", "--dir", l.dir+"/a", "TEXT").want(t, 1, "not a directory")
}
